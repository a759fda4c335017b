#pragma once

#include <optional>

#include "optimise/planning/local_search.h"

// Intervals inside which tasks need more GPU time, wherever they start, than the cards give.
namespace gputally::planning {

// Enough to try every interval for a few hundred tasks, and the likeliest for more.
inline constexpr Effort kQuickBound = 30'000;
inline constexpr Effort kThoroughBound = 2'000'000;

std::optional<Proof> find_overload(const Instance& instance, const Sizes& sizes, Effort effort,
                                   const Deadline& deadline);

struct Bound {
  Sizes each;                  // No pool can be smaller,
  int total = 0;               // nor all of them together.
  std::optional<Proof> proof;  // Against one unit less than the total.
};

// Returns a bound that is at least `known`.
Bound raised(const Instance& instance, Bound known, Effort effort, const Deadline& deadline);

}  // namespace gputally::planning
