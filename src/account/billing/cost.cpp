#include "account/billing/cost.h"

#include <algorithm>
#include <cassert>
#include <numeric>
#include <utility>

namespace gputally::billing {
namespace {

std::unexpected<Error> too_large() {
  return bad_input("the cost is too large to add up", "Check the prices for extra digits.");
}

// amount * part / whole, rounded up, where part < whole. Only the product can pass 128 bits; where
// it does, multiplying a bit at a time keeps it reduced.
Fine part_of(Fine amount, __int128 part, __int128 whole) {
  Fine quotient = 0;
  __int128 remainder = 0;
  if (Fine product = 0; !__builtin_mul_overflow(amount, part, &product)) {
    quotient = product / whole;
    remainder = product % whole;
  } else {
    for (int bit = 126; bit >= 0; --bit) {
      quotient *= 2;
      remainder = (remainder * 2) + (((amount >> bit) & 1) * part);
      for (; remainder >= whole; remainder -= whole) {
        ++quotient;
      }
    }
  }
  return quotient + (remainder > 0 ? 1 : 0);
}

}  // namespace

Result<Fine> cost_of(__int128 quantity, Rate rate) {
  if (quantity < 0) return failure("the usage holds a negative amount", "Collect it again.");
  Fine whole_units = 0;
  if (__builtin_mul_overflow(quantity / rate.per, rate.amount, &whole_units)) return too_large();
  return sum_of(whole_units, part_of(rate.amount, quantity % rate.per, rate.per));
}

Result<Fine> sum_of(Fine a, Fine b) {
  Fine sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return too_large();
  return sum;
}

Fine minor_unit(const Currency& currency) {
  Fine unit = kFinePerNano * Money::kNanosPerUnit;
  for (int digit = 0; digit < currency.minor_digits; ++digit) {
    unit /= 10;
  }
  return unit;
}

Money rounded(Fine amount, const Currency& currency) {
  if (amount < 0) return {-rounded(-amount, currency).nanos};
  const Fine unit = minor_unit(currency);
  const Fine units = (amount / unit) + (amount % unit >= unit / 2 ? 1 : 0);
  return {units * (unit / kFinePerNano)};
}

std::vector<Money> apportion(Money total, const std::vector<Fine>& parts,
                             const Currency& currency) {
  const Fine unit = minor_unit(currency);
  const __int128 step = unit / kFinePerNano;
  std::vector<Money> shares;
  std::vector<Fine> remainders;
  __int128 left = total.nanos;
  for (const Fine part : parts) {
    shares.push_back({part / unit * step});
    remainders.push_back(part % unit);
    left -= shares.back().nanos;
  }
  std::vector<std::size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-remainders[i], i); });
  for (const std::size_t i : order) {
    if (left <= 0) break;
    shares[i].nanos += step;
    left -= step;
  }
  assert(left == 0);
  return shares;
}

}  // namespace gputally::billing
