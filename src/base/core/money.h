#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally {

// An amount in billionths of the currency's unit. 128 bits hold any fleet's bill in any currency.
struct Money {
  static constexpr std::int64_t kNanosPerUnit = 1'000'000'000;

  __int128 nanos = 0;

  // For drawing and ratios only: sums stay in integers.
  [[nodiscard]] double approximate() const { return static_cast<double>(nanos) / kNanosPerUnit; }
  auto operator<=>(const Money&) const = default;
};

struct Currency {
  std::string code = "USD";
  int minor_digits = 2;
};

// An ISO 4217 code in any letter case.
Result<Currency> parse_currency(std::string_view code);

// A plain decimal such as "1234.50", rounded half up to `digits` places.
std::string to_decimal(Money amount, int digits);

}  // namespace gputally
