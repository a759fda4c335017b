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

// An amount from 0 to a trillion as people type it: "4.00", "$4", "4,00 EUR" or "1,234.50". A sign
// of another currency is refused, and so is "1,000", which could be one or a thousand.
Result<Money> parse_amount(std::string_view text, const Currency& currency);

// A plain decimal such as "1234.50", rounded half up to `digits` places.
std::string to_decimal(Money amount, int digits);

// With the currency's digits, and more only where the amount has them: "4.00 USD", "0.526 USD".
std::string format_price(Money price, const Currency& currency);

}  // namespace gputally
