#pragma once

#include <cstdint>
#include <vector>

#include "optimise/packing/part.h"

namespace gputally::packing {

// How finely sizes are told apart where they have no large common divisor.
enum class Grain : std::uint8_t { coarse, fine };

struct Priced {
  std::vector<Pattern> patterns;  // Valuable ones. Each fits a card.
  std::int64_t most = 0;          // No card can hold more value than this.
  bool exact = true;              // Whether a pattern is worth `most`.
};

// The knapsack problem of one card, in integers, with at most `counts` of each part.
Priced price(const Stock& stock, const Counts& counts, const Counts& values, Grain grain);

}  // namespace gputally::packing
