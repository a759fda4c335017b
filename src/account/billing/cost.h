#pragma once

#include <vector>

#include "base/core/error.h"
#include "base/core/money.h"

// Integer arithmetic between a price and the rounded figure on a bill.
namespace gputally::billing {

// An amount in billionths of Money's unit, so fine that no sum of roundings reaches a cent.
using Fine = __int128;
inline constexpr Fine kFinePerNano = 1'000'000'000;

// `amount` for every `per` units of time or energy.
struct Rate {
  Fine amount = 0;
  __int128 per = 1;
  auto operator<=>(const Rate&) const = default;
};

// Rounded up, so that thirds which make exactly half a cent still round up as a half does.
Result<Fine> cost_of(__int128 quantity, Rate rate);
Result<Fine> sum_of(Fine a, Fine b);

// A cent, or the currency's like.
Fine minor_unit(const Currency& currency);

// Half up, to the currency's minor unit. A credit rounds as the charge that it cancels does.
Money rounded(Fine amount, const Currency& currency);

// Rounds each part to the minor unit so that they sum to `total`, which is their rounded sum. The
// largest remainders go up, and of equal ones the first.
std::vector<Money> apportion(Money total, const std::vector<Fine>& parts, const Currency& currency);

}  // namespace gputally::billing
