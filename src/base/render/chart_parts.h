#pragma once

#include <string>

#include "base/render/charts.h"

// What the charts over time share.
namespace gputally::render {

// The width of a plot in the units of its SVG.
inline constexpr double kPlotWidth = 1000;

std::string x_of(const Timeline& timeline, Instant time);
// A fraction as a CSS length.
std::string css_percent(double fraction);

Markup time_axis(const Timeline& timeline, int most_ticks);
// Each entry has a name, a colour and perhaps a note.
Markup legend(Fields::List entries);

}  // namespace gputally::render
