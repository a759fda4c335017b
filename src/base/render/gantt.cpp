#include "base/render/gantt.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/render/axes.h"
#include "base/render/chart_parts.h"
#include "render_templates.h"

namespace gputally::render {
namespace {

constexpr std::size_t kWidestText = 22;
constexpr std::size_t kMostNamedRows = 120;

// No more of a time than tells the runs apart.
std::string time_pattern(const Gantt& gantt) {
  const Interval day = gantt.calendar.day_of(gantt.rows.front().runs.front().start);
  const bool one_day = std::ranges::all_of(gantt.rows, [&](const Gantt::Row& row) {
    return day.contains(row.runs.front().start) && day.contains(row.runs.back().end);
  });
  if (!one_day) return "%e %b %H:%M";
  const bool whole_minutes = std::ranges::all_of(gantt.rows, [](const Gantt::Row& row) {
    return floor_to(row.runs.back().end, kMinute) == row.runs.back().end;
  });
  return whole_minutes ? "%H:%M" : "%H:%M:%S";
}

std::size_t column_of(Interval span, Instant time, std::size_t width) {
  return static_cast<std::size_t>(
      std::lround(position_in(span, time) * static_cast<double>(width)));
}

std::string bar_text(const Gantt::Row& row, Interval span, std::size_t width) {
  std::vector<std::string_view> cells(width, " ");
  // However short, it gets one cell.
  const auto paint = [&](Interval interval, std::string_view mark) {
    if (interval.empty()) return;
    const std::size_t first = std::min(column_of(span, interval.start, width), width - 1);
    const std::size_t end = std::max(column_of(span, interval.end, width), first + 1);
    std::fill_n(&cells[first], end - first, mark);
  };
  paint(row.window, "·");
  for (const Interval run : row.runs) {
    paint(run.clipped(row.window), "█");
    paint(run.clipped({row.window.end, kDistantFuture}), "▒");
  }
  std::string bar;
  for (const std::string_view cell : cells) {
    bar += cell;
  }
  return bar.erase(bar.find_last_not_of(' ') + 1);
}

std::string axis_text(const Gantt& gantt, std::size_t width) {
  const Interval span = gantt.span();
  std::string axis;
  for (const Tick& tick : time_ticks(span, gantt.calendar, static_cast<int>(width / 9))) {
    const std::size_t column = column_of(span, tick.time, width);
    const std::string label = "|" + tick.label.substr(tick.label.find_first_not_of(' '));
    if (column < axis.size() || column + label.size() > width) continue;
    axis.resize(column, ' ');
    axis += label;
  }
  return axis;
}

Fields shape(Interval span, Interval interval, const char* colour) {
  const double left = position_in(span, interval.start);
  return {{"colour", colour},
          {"left", css_percent(left)},
          {"width", css_percent(position_in(span, interval.end) - left)}};
}

Fields row_fields(const Gantt& gantt, const Gantt::Row& row, Interval span) {
  const auto words = [&](Interval interval) {
    return fmt::format("{} to {}", gantt.calendar.format(interval.start, "%Y-%m-%d %H:%M"),
                       gantt.calendar.format(interval.end, "%Y-%m-%d %H:%M"));
  };
  Fields::List shapes{shape(span, row.window, "faint")};
  for (const Interval run : row.runs) {
    const Interval late = run.clipped({row.window.end, kDistantFuture});
    if (late != run) shapes.push_back(shape(span, run.clipped(row.window), "medium"));
    if (!late.empty()) shapes.push_back(shape(span, late, "attention"));
  }
  const std::string text =
      fmt::format("{}\n{}: {}\nRuns {}\nMay run {}", row.name, gantt.detail_title, row.detail,
                  words({row.runs.front().start, row.runs.back().end}), words(row.window));
  return {
      {"name", row.name}, {"detail", row.detail}, {"text", text}, {"shapes", std::move(shapes)}};
}

}  // namespace

Interval Gantt::span() const {
  Interval busy{kDistantFuture, kDistantPast};
  Interval all = busy;
  for (const Row& row : rows) {
    busy = {std::min(busy.start, row.runs.front().start), std::max(busy.end, row.runs.back().end)};
    all = {std::min(all.start, row.window.start), std::max({all.end, row.window.end, busy.end})};
  }
  return all.clipped({busy.start - busy.length(), busy.end + 2 * busy.length()});
}

std::string to_text(const Gantt& gantt, std::size_t width) {
  const std::string pattern = time_pattern(gantt);
  using Cells = std::array<std::string, 4>;
  std::vector<Cells> lines{{gantt.name_title, gantt.detail_title, "Start", "End"}};
  for (const Gantt::Row& row : gantt.rows) {
    lines.push_back({shortened(row.name, kWidestText), shortened(row.detail, kWidestText),
                     gantt.calendar.format(row.runs.front().start, pattern),
                     gantt.calendar.format(row.runs.back().end, pattern)});
  }
  std::vector<std::string> leads(lines.size());
  for (std::size_t column = 0; column < Cells().size(); ++column) {
    std::size_t widest = 0;
    for (const Cells& cells : lines) {
      widest = std::max(widest, display_width(cells[column]));
    }
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const std::string& cell = lines[line][column];
      leads[line] += cell + std::string(widest + 2 - display_width(cell), ' ');
    }
  }
  constexpr std::size_t kNarrowestBar = 18;
  const std::size_t lead = display_width(leads.front());
  const std::size_t bar_width = std::max(width, lead + kNarrowestBar) - lead;
  const Interval span = gantt.span();
  std::string text = leads.front() + axis_text(gantt, bar_width) + "\n";
  for (std::size_t row = 0; row < gantt.rows.size(); ++row) {
    text += leads[row + 1] + bar_text(gantt.rows[row], span, bar_width) + "\n";
  }
  const bool any_late = std::ranges::any_of(gantt.rows, &Gantt::Row::late);
  return text + "█ runs   · may run" + (any_late ? "   ▒ after its deadline\n" : "\n");
}

Markup to_html(const Gantt& gantt) {
  const Interval span = gantt.span();
  Fields::List rows;
  for (const Gantt::Row& row : gantt.rows) {
    rows.push_back(row_fields(gantt, row, span));
  }
  Fields::List entries{{{"name", "Runs"}, {"colour", "medium"}},
                       {{"name", "May run"}, {"colour", "faint"}}};
  if (std::ranges::any_of(gantt.rows, &Gantt::Row::late)) {
    entries.push_back({{"name", "After its deadline"}, {"colour", "attention"}});
  }
  return fill(templates::gantt_html, {{"legend", legend(std::move(entries))},
                                      {"dense", gantt.rows.size() > kMostNamedRows},
                                      {"name_title", gantt.name_title},
                                      {"detail_title", gantt.detail_title},
                                      {"rows", std::move(rows)},
                                      {"time_axis", time_axis({gantt.calendar, {span}}, 8)}});
}

}  // namespace gputally::render
