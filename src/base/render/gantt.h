#pragma once

#include <string>
#include <vector>

#include "base/core/calendar.h"
#include "base/render/layout.h"
#include "base/render/markup.h"

namespace gputally::render {

// Things that each run at some times, inside a window that they should keep to.
struct Gantt {
  struct Row {
    std::string name;
    std::string detail;
    Interval window;
    Intervals runs;  // At least one.

    [[nodiscard]] bool late() const { return runs.back().end > window.end; }
  };

  Calendar calendar;
  std::string name_title;
  std::string detail_title;
  std::vector<Row> rows;  // At least one.

  // All the runs, and as much of the windows as leaves the runs a quarter of the width.
  [[nodiscard]] Interval span() const;
};

std::string to_text(const Gantt& gantt, std::size_t width = kTerminalWidth);
Markup to_html(const Gantt& gantt);

}  // namespace gputally::render
