#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/core/calendar.h"
#include "base/render/markup.h"

// Charts for a page. Shapes are SVG that stretches to fit and labels are HTML beside it, so that
// text keeps its size on a phone. A `colour` is a class in charts.css.
namespace gputally::render {

// The classes for categories, in the order in which to hand them out.
inline constexpr const char* kPalette[] = {"c1", "c2", "c3", "c4", "c5", "c6"};

struct Timeline {
  Calendar calendar;
  std::vector<Interval> steps;  // In order, and at least one. Each is as wide as it is long.
  Intervals gaps;               // Hatched.

  [[nodiscard]] Interval span() const { return {steps.front().start, steps.back().end}; }
};

struct Series {
  std::string name;
  std::string colour;
  // A rate or a mean for each step, never a sum, which would grow with the step's length.
  // Nothing is drawn where one is absent.
  std::vector<std::optional<double>> values;
  std::string note;  // Beside its name in the legend.
};

struct AreaChart {
  std::string description;  // For screen readers.
  std::vector<Series> series;
  bool stacked = false;  // Otherwise each is drawn in front of those before it.
  bool small = false;    // One of several side by side: fewer marks, and no legend.
  double least_top = 0;  // The axis reaches this, however low the values are.
  std::string unit;      // Follows every value, as "%" does.
  int digits = 0;        // Of the values in tooltips.
};

Markup to_html(const AreaChart& chart, const Timeline& timeline);

// Things over time, each in one of a few states at every step.
struct HeatMap {
  struct State {
    std::string name;
    std::string colour;
  };
  struct Strip {
    std::string name;
    std::vector<std::uint8_t> states;  // For each step, an index into HeatMap::states.
  };
  struct Group {
    std::string name;
    std::string note;
    std::vector<Strip> strips;
  };

  std::vector<State> states;
  std::vector<Group> groups;
};

Markup to_html(const HeatMap& map, const Timeline& timeline);

// The same groups of tiles twice, side by side.
struct BeforeAfter {
  struct Group {
    std::string name;
    std::string note;
    std::vector<std::uint8_t> before;  // For each tile, an index into BeforeAfter::states.
    std::vector<std::uint8_t> after;
    bool gone = false;  // Afterwards it is not needed, which is drawn in place of its states.
  };

  std::string before_title;
  std::string before_note;
  std::string after_title;
  std::string after_note;
  std::string gone_word;
  std::vector<HeatMap::State> states;
  std::vector<Group> groups;
};

Markup to_html(const BeforeAfter& picture);

struct Bar {
  std::string name;
  std::string colour;
  std::optional<double> value;
  std::string label;
};

Markup to_html(const std::vector<Bar>& bars);

// A track filled to `fraction`.
Markup meter(double fraction, const std::string& colour);

}  // namespace gputally::render
