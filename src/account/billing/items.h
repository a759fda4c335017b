#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "account/billing/cost.h"
#include "account/billing/tally.h"

// The parts of a bill's rows. They are integers throughout, so any grouping of them adds up.
namespace gputally::billing {

struct Item {
  records::Kind kind = records::Kind::unknown;
  std::vector<std::string> key;  // Empty where a field does not apply.
  records::TotalGpuTime time = 0;
  records::TotalGpuTime estimated = 0;
  ActivitySums activity;
  std::optional<__int128> millijoules;
  Fine exact = 0;  // At the tariff's prices, before rounding. Zero without a price.
  // Its part of its row's cost, and unknown where that is.
  std::optional<Money> cost = Money{};

  void add(const Item& other);
  [[nodiscard]] Figures figures() const;
};

// A claim on a part of some amount.
struct Claim {
  const Item* item = nullptr;
  Fine weight = 0;
};

// Divides whole minor units, a credit too, in proportion to the weights, or evenly if all are zero.
// The largest remainders go up.
std::vector<Money> divide(Money total, std::vector<Fine> weights, const Currency& currency);

// The same, first among kinds and then field by field down the items' keys. Roundings thus never
// pile up in one group, and what a group gets does not depend on how finely it is itemised.
std::vector<Money> divide_among(Money total, std::span<const Claim> claims,
                                const Currency& currency);

}  // namespace gputally::billing
