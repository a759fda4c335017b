#pragma once

#include <vector>

#include "base/render/charts.h"

namespace gputally::render {

// Bars that each start where the one above ends, and under them one for their sum.
struct Waterfall {
  std::vector<Bar> parts;
  Bar total;
};

Markup to_html(const Waterfall& waterfall);

}  // namespace gputally::render
