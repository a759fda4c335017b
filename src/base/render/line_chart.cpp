#include "base/render/line_chart.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/render/axes.h"
#include "base/render/chart_parts.h"
#include "base/render/numbers.h"
#include "render_templates.h"

namespace gputally::render {
namespace {

Fields::List marks_of(const Scale& scale, int count, const std::string& unit) {
  Fields::List marks;
  for (int mark = 0; mark < count; ++mark) {
    marks.push_back({{"at", css_percent(static_cast<double>(mark) / scale.steps)},
                     {"label", number(mark * scale.step, scale.digits) + unit}});
  }
  return marks;
}

Fields::List rule_of(const std::optional<LineChart::Rule>& rule, const Scale& scale) {
  if (!rule) return {};
  const double position = rule->at / scale.top();
  return {Fields{{"at", css_percent(position)},
                 {"rest", css_percent(1 - position)},
                 {"early", position < 0.3},
                 {"label", rule->label}}};
}

}  // namespace

Markup to_html(const LineChart& chart) {
  double widest = chart.upright ? chart.upright->at : 0;
  double highest = chart.level ? chart.level->at * 1.1 : 0;
  for (const LineChart::Point& point : chart.points) {
    widest = std::max(widest, point.x);
    highest = std::max(highest, std::min(point.y, chart.ceiling.value_or(point.y)));
  }
  const Scale across = scale_for(widest * 1.02, 8);
  const Scale up = scale_for(highest, 6);

  std::string path;
  Fields::List dots;
  for (const LineChart::Point& point : chart.points) {
    const double x = point.x / across.top();
    const double y = std::min(1.0, point.y / up.top());
    path += fmt::format("{}{:.2f} {:.2f}", path.empty() ? 'M' : 'L', 100 * x, 100 * (1 - y));
    dots.push_back({{"left", css_percent(x)},
                    {"bottom", css_percent(y)},
                    {"flagged", point.flagged},
                    {"beyond", point.y > up.top()},
                    {"tooltip", point.tooltip}});
  }
  Fields::List names{Fields{{"name", chart.point_name}, {"colour", "high"}},
                     Fields{{"name", chart.flagged_name}, {"colour", "attention hollow"}}};
  return fill(templates::line_chart_html, {{"description", chart.description},
                                           {"legend", legend(std::move(names))},
                                           {"marks", marks_of(up, up.steps + 1, chart.y_unit)},
                                           {"ticks", marks_of(across, across.steps, "")},
                                           {"x_title", chart.x_title},
                                           {"level", rule_of(chart.level, up)},
                                           {"upright", rule_of(chart.upright, across)},
                                           {"path", path},
                                           {"dots", std::move(dots)}});
}

}  // namespace gputally::render
