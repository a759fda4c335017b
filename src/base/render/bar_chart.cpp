#include <algorithm>

#include "base/render/chart_parts.h"
#include "base/render/waterfall.h"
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

Markup to_html(const Waterfall& waterfall) {
  const double whole = waterfall.total.value.value_or(0);
  Fields::List drawn;
  const auto draw = [&](const Bar& bar, double start) {
    const double value = bar.value.value_or(0);
    const bool shows = value > 0 && whole > 0;
    drawn.push_back({{"name", bar.name},
                     {"colour", bar.colour},
                     {"start", shows ? css_percent(start / whole) : ""},
                     {"width", shows ? css_percent(value / whole) : ""},
                     {"label", bar.label}});
    return start + value;
  };
  double reached = 0;
  for (const Bar& part : waterfall.parts) {
    reached = draw(part, reached);
  }
  draw(waterfall.total, 0);
  return fill(templates::waterfall_html, {{"bars", std::move(drawn)}});
}

Markup meter(double fraction, const std::string& colour) {
  return fill(templates::meter_html, {{"width", css_percent(fraction)}, {"colour", colour}});
}

}  // namespace gputally::render
