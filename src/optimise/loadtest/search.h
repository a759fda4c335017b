#pragma once

#include <optional>
#include <vector>

#include "optimise/loadtest/stage.h"

namespace gputally::loadtest {

struct SearchRange {
  double lowest = 0;
  double start = 0;
  double highest = 0;
};

struct Step {
  double rate = 0;
  bool scout = false;
};

// The next stage of the search for the highest passing rate, or nothing once that is known to 3%.
// Short stages double the rate until one fails, and full ones then close in on the limit. No answer
// rests on a short stage, which luck may pass or fail.
std::optional<Step> next_step(const std::vector<Stage>& stages, const Objectives& objectives,
                              const SearchRange& range);

}  // namespace gputally::loadtest
