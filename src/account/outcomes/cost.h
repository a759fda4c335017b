#pragma once

#include <optional>

#include "account/billing/cost.h"

namespace gputally::outcomes {

using billing::Fine;

inline constexpr Fine kFinePerUnit = billing::kFinePerNano * Money::kNanosPerUnit;

// For ratios and drawing only: sums stay in integers.
inline double approximate(Fine amount) {
  return static_cast<double>(amount) / static_cast<double>(kFinePerUnit);
}

// An exact amount, by where it comes from.
struct Cost {
  Fine tokens = 0;        // At the prices of tokens.
  Fine gpu = 0;           // From the bill.
  Fine other = 0;         // From OpenCost.
  bool unpriced = false;  // It also holds something of unknown cost.

  [[nodiscard]] Fine known() const { return tokens + gpu + other; }
  [[nodiscard]] std::optional<Fine> whole() const {
    return unpriced ? std::nullopt : std::optional(known());
  }
  [[nodiscard]] bool empty() const { return known() == 0 && !unpriced; }

  Cost& operator+=(const Cost& more) {
    tokens += more.tokens;
    gpu += more.gpu;
    other += more.other;
    unpriced = unpriced || more.unpriced;
    return *this;
  }
  bool operator==(const Cost&) const = default;
};

// `part` out of `whole` of an amount, in whole units of Money. All of it is the amount itself.
inline Fine part_of(Fine amount, __int128 part, __int128 whole) {
  if (amount == 0 || part >= whole) return amount;
  if (amount < 0) return -part_of(-amount, part, whole);
  // A part of an amount cannot overflow.
  return *billing::cost_of(part, {amount / billing::kFinePerNano, whole}) * billing::kFinePerNano;
}

// What lies between two marks on an amount that is cut in proportion. Neighbouring slices share a
// mark, so all the slices sum to the amount exactly.
inline Fine slice_of(Fine amount, __int128 from, __int128 to, __int128 whole) {
  return part_of(amount, to, whole) - part_of(amount, from, whole);
}

}  // namespace gputally::outcomes
