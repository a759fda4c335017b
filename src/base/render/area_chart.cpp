#include <fmt/core.h>

#include <algorithm>

#include "base/render/axes.h"
#include "base/render/chart_parts.h"
#include "base/render/numbers.h"
#include "render_templates.h"

namespace gputally::render {
namespace {

// Close to the height on a wide screen, so that hatching keeps its angle there.
constexpr double kPlotHeight = 260;

// The upper edge of a series at each step.
using Edge = std::vector<std::optional<double>>;

std::vector<Edge> edges_of(const AreaChart& chart, std::size_t steps) {
  std::vector<Edge> edges;
  std::vector<double> below(steps);
  for (const Series& series : chart.series) {
    Edge& edge = edges.emplace_back(series.values);
    for (std::size_t step = 0; chart.stacked && step < steps; ++step) {
      if (!edge[step]) continue;
      below[step] += *edge[step];
      edge[step] = below[step];
    }
  }
  return edges;
}

double highest_of(const std::vector<Edge>& edges) {
  double highest = 0;
  for (const Edge& edge : edges) {
    highest = std::max(highest, std::ranges::max(edge).value_or(0));
  }
  return highest;
}

// Stairs and not slopes, since a value is the mean of a whole step. Each run of known values is
// closed down to the axis.
std::string path_of(const Edge& edge, const Timeline& timeline, double top) {
  const auto y_of = [&](std::size_t step) {
    return plain(kPlotHeight * (1 - *edge[step] / top), 1);
  };
  std::string path;
  for (std::size_t step = 0; step < edge.size(); ++step) {
    if (!edge[step]) continue;
    const Interval interval = timeline.steps[step];
    const bool opens = step == 0 || !edge[step - 1];
    const bool closes = step + 1 == edge.size() || !edge[step + 1];
    if (opens) path += fmt::format("M{} {}", x_of(timeline, interval.start), kPlotHeight);
    if (opens || y_of(step - 1) != y_of(step)) path += "V" + y_of(step);
    if (closes || y_of(step + 1) != y_of(step)) path += "H" + x_of(timeline, interval.end);
    if (closes) path += fmt::format("V{}Z", kPlotHeight);
  }
  return path;
}

Fields::List areas_of(const AreaChart& chart, const std::vector<Edge>& edges,
                      const Timeline& timeline, double top) {
  Fields::List areas;
  for (std::size_t index = 0; index < edges.size(); ++index) {
    areas.push_back(
        {{"colour", chart.series[index].colour}, {"path", path_of(edges[index], timeline, top)}});
  }
  // Every area reaches down to the axis, so a stack is painted from its top.
  if (chart.stacked) std::ranges::reverse(areas);
  return areas;
}

std::string tooltip_of(const AreaChart& chart, const Timeline& timeline, std::size_t step) {
  const Interval interval = timeline.steps[step];
  std::string text = fmt::format("{}, {}", timeline.calendar.format(interval.start, "%e %b %H:%M"),
                                 format_duration(interval.length()));
  for (const Series& series : chart.series) {
    const std::optional<double> value = series.values[step];
    if (chart.stacked && value == 0.0) continue;
    text += fmt::format("\n{}: {}", series.name,
                        value ? number(value, chart.digits) + chart.unit : "no data");
  }
  return text;
}

Fields::List tooltips_of(const AreaChart& chart, const Timeline& timeline) {
  Fields::List tooltips;
  for (std::size_t step = 0; step < timeline.steps.size(); ++step) {
    const Interval interval = timeline.steps[step];
    const double width = in_hours(interval.length()) / in_hours(timeline.span().length());
    tooltips.push_back({{"x", x_of(timeline, interval.start)},
                        {"width", plain(kPlotWidth * width, 1)},
                        {"text", tooltip_of(chart, timeline, step)}});
  }
  return tooltips;
}

// The steps at which some series has no value, outside the timeline's own gaps.
Intervals partial_gaps(const AreaChart& chart, const Timeline& timeline) {
  std::vector<Interval> gaps;
  for (std::size_t step = 0; step < timeline.steps.size(); ++step) {
    const auto absent = [&](const Series& series) { return !series.values[step]; };
    if (std::ranges::any_of(chart.series, absent)) gaps.push_back(timeline.steps[step]);
  }
  return without(united(std::move(gaps)), timeline.gaps);
}

Fields::List gaps_of(const AreaChart& chart, const Timeline& timeline) {
  constexpr double kNarrowestVisible = 0.0002;
  Fields::List drawn;
  const auto draw = [&](const Intervals& gaps, bool blank) {
    for (const Interval gap : gaps) {
      const double left = position_in(timeline.span(), gap.start);
      const double width = position_in(timeline.span(), gap.end) - left;
      if (width < kNarrowestVisible) continue;
      drawn.push_back(
          {{"left", css_percent(left)}, {"width", css_percent(width)}, {"blank", blank}});
    }
  };
  draw(timeline.gaps, true);
  draw(partial_gaps(chart, timeline), false);
  return drawn;
}

Fields::List marks_of(const Scale& scale, const std::string& unit) {
  Fields::List marks;
  for (int mark = 0; mark <= scale.steps; ++mark) {
    marks.push_back({{"bottom", css_percent(static_cast<double>(mark) / scale.steps)},
                     {"label", number(mark * scale.step, scale.digits) + unit}});
  }
  return marks;
}

Markup legend_of(const AreaChart& chart, bool has_gaps) {
  Fields::List entries;
  for (const Series& series : chart.series) {
    entries.push_back({{"name", series.name}, {"colour", series.colour}, {"note", series.note}});
  }
  const bool named =
      std::ranges::find(chart.series, "hatched", &Series::colour) != chart.series.end();
  if (has_gaps && !named) entries.push_back({{"name", "No data"}, {"colour", "hatched"}});
  return legend(std::move(entries));
}

}  // namespace

Markup to_html(const AreaChart& chart, const Timeline& timeline) {
  const std::vector<Edge> edges = edges_of(chart, timeline.steps.size());
  const Scale scale = scale_for(std::max(highest_of(edges), chart.least_top), chart.small ? 2 : 6);
  const Fields::List gaps = gaps_of(chart, timeline);
  return fill(templates::area_chart_html,
              {{"description", chart.description},
               {"small", chart.small},
               {"plot_width", plain(kPlotWidth, 0)},
               {"plot_height", plain(kPlotHeight, 0)},
               {"marks", marks_of(scale, chart.unit)},
               {"gaps", gaps},
               {"areas", areas_of(chart, edges, timeline, scale.top())},
               {"tooltips", tooltips_of(chart, timeline)},
               {"time_axis", time_axis(timeline, chart.small ? 4 : 8)},
               {"legend", chart.small ? Markup{} : legend_of(chart, !gaps.empty())}});
}

}  // namespace gputally::render
