#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/render/markup.h"

namespace gputally::render {

// One quantity against another, both from zero. See charts.h for how charts are made.
struct LineChart {
  struct Point {
    double x = 0;
    double y = 0;
    bool flagged = false;  // Drawn hollow, and in the colour for attention.
    std::string tooltip;
  };
  struct Rule {
    double at = 0;
    std::string label;
  };

  std::string description;  // For screen readers.
  std::string x_title;
  std::string y_unit;  // Follows every mark.
  std::string point_name;
  std::string flagged_name;
  std::vector<Point> points;  // Joined in this order.
  std::optional<Rule> level;
  std::optional<Rule> upright;
  // Higher points show as arrows at the top, so that they do not flatten the rest.
  std::optional<double> ceiling;
};

Markup to_html(const LineChart& chart);

}  // namespace gputally::render
