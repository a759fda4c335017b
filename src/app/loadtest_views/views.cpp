#include "app/loadtest_views/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/loadtest_views/parts.h"
#include "base/render/numbers.h"

namespace gputally::loadtest_views {
namespace {

using loadtest::Metric;
using loadtest::Objective;
using loadtest::Report;
using loadtest::Stage;

constexpr int kBarWidth = 60;

std::string facts_text(const Report& report) {
  std::string text;
  for (const queries::Fact& fact : facts_of(report)) {
    std::string words = fact.value + (fact.unit.empty() ? "" : " " + fact.unit);
    words += fmt::format(" ({}{}{})", fact.meaning, fact.detail.empty() ? "" : "; ", fact.detail);
    text += render::wrap(words, fmt::format("{:<18}", fact.name));
  }
  return text;
}

// `filled` may be past the end. Without a limit, `limit` is before the start.
std::string bar(double filled, int limit) {
  std::string text;
  for (int column = 0; column < kBarWidth; ++column) {
    if (column == limit) {
      text += "|";
    } else {
      text += column < filled ? "█" : " ";
    }
  }
  return text + (filled > kBarWidth ? ">" : " ");
}

std::string curve_text(const Report& report, const Objective& curve) {
  const auto value_of = [&](const Stage& stage) {
    return stage.timings[curve.metric].at(curve.percentile);
  };
  double top = 2 * curve.limit;
  if (top == 0) top = *value_of(*std::ranges::max_element(report.run.stages, {}, value_of));
  std::string text = fmt::format("\n{} by offered rate", curve.name());
  text += curve.limit > 0 ? fmt::format("; | is the limit, {}\n", time_words(curve.limit)) : "\n";
  for (const std::size_t index : on_curve(report)) {
    const Stage& stage = report.run.stages[index];
    if (!value_of(stage)) continue;
    text +=
        fmt::format("{:>9}  {} {:>8}\n", rate_words(stage.load()),
                    bar(*value_of(stage) / top * kBarWidth, curve.limit > 0 ? kBarWidth / 2 : -1),
                    time_words(value_of(stage)));
  }
  return text;
}

std::string report_text(const Report& report) {
  std::string text = render::wrap(subject_words(report)) + render::wrap(workload_words(report));
  text += "\n" + facts_text(report) + "\n" + to_text(stage_table(report));
  const loadtest::Objectives curves = curves_of(report);
  if (curves.empty() || report.run.stages.size() == 1) return text;
  const auto binding = std::ranges::find(curves, report.conclusion.binding, &Objective::text);
  return text + curve_text(report, binding == curves.end() ? curves.front() : *binding);
}

std::string report_csv(const Report& report) {
  using render::plain;
  render::Table table;
  for (std::size_t index = 0; index < report.run.stages.size(); ++index) {
    const Stage& stage = report.run.stages[index];
    const loadtest::Verdict& verdict = report.conclusion.verdicts[index];
    std::vector<std::string>& cells = table.rows.emplace_back().cells;
    const auto add = [&](std::string title, std::string cell) {
      if (index == 0) table.columns.push_back({std::move(title)});
      cells.push_back(std::move(cell));
    };
    add("offered_rate", plain(stage.offered_rate, 3));
    add("achieved_rate", plain(stage.achieved_rate, 3));
    add("goodput", plain(stage.goodput, 3));
    add("passed", verdict.passed() ? "true" : "false");
    add("missed", verdict.passed() ? "" : verdict.missed.front());
    add("short", stage.scout ? "true" : "false");
    add("completed", std::to_string(stage.completed));
    add("failed", std::to_string(stage.failed));
    add("unfinished", std::to_string(stage.unfinished));
    add("quality", plain(stage.quality, 4));
    for (const Metric metric : loadtest::kTimings) {
      for (const double percentile : {50, 90, 99}) {
        add(fmt::format("{}_p{}_seconds", name_of(metric), percentile),
            plain(stage.timings[metric].at(percentile), 6));
      }
    }
    add("lag_p99_seconds", plain(stage.lag.at(99), 6));
  }
  return to_csv(table);
}

}  // namespace

std::string view(const Report& report, queries::Format format) {
  if (format == queries::Format::json) return report_json(report);
  if (format == queries::Format::html) return report_page(report);
  return format == queries::Format::csv ? report_csv(report) : report_text(report);
}

std::string progress_line(const Stage& stage, const loadtest::Objectives& objectives) {
  return fmt::format("{} requests/s for {} s: {}", rate_words(stage.offered_rate),
                     render::number(stage.duration, 1), result_words(judge(stage, objectives)));
}

}  // namespace gputally::loadtest_views
