#include "base/render/chart_parts.h"

#include "base/render/axes.h"
#include "base/render/numbers.h"
#include "render_templates.h"

namespace gputally::render {

std::string x_of(const Timeline& timeline, Instant time) {
  return plain(kPlotWidth * position_in(timeline.span(), time), 1);
}

std::string css_percent(double fraction) {
  return plain(100 * fraction, 2) + "%";
}

Markup time_axis(const Timeline& timeline, int most_ticks) {
  // A label runs to the right of its tick, so one that starts later would leave the chart.
  const double last_position = 1 - 0.6 / most_ticks;
  Fields::List ticks;
  for (const Tick& tick : time_ticks(timeline.span(), timeline.calendar, most_ticks)) {
    const double position = position_in(timeline.span(), tick.time);
    if (position > last_position) continue;
    ticks.push_back({{"left", css_percent(position)}, {"label", tick.label}});
  }
  return fill(templates::time_axis_html, {{"ticks", std::move(ticks)}});
}

Markup legend(Fields::List entries) {
  return fill(templates::legend_html, {{"entries", std::move(entries)}});
}

}  // namespace gputally::render
