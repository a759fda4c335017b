#include <algorithm>

#include "base/render/chart_parts.h"
#include "render_templates.h"

namespace gputally::render {

Markup to_html(const std::vector<Bar>& bars) {
  double longest = 0;
  for (const Bar& bar : bars) {
    longest = std::max(longest, bar.value.value_or(0));
  }
  Fields::List drawn;
  for (const Bar& bar : bars) {
    const double value = bar.value.value_or(0);
    drawn.push_back({{"name", bar.name},
                     {"colour", bar.colour},
                     {"width", value > 0 ? css_percent(value / longest) : ""},
                     {"label", bar.label}});
  }
  return fill(templates::bar_chart_html, {{"bars", std::move(drawn)}});
}

Markup meter(double fraction, const std::string& colour) {
  return fill(templates::meter_html, {{"width", css_percent(fraction)}, {"colour", colour}});
}

}  // namespace gputally::render
