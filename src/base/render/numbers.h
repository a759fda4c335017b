#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/money.h"

// Numbers as people read them. What is unknown is a dash, and what is small never shows as zero.
namespace gputally::render {

inline constexpr std::string_view kUnknown = "–";

// "12,345.6", or "<0.1" for what would round to nothing.
std::string number(std::optional<double> value, int digits);
// A fraction as "42%". Only nothing is "0%" and only everything "100%".
std::string percent(std::optional<double> fraction, int digits = 0);
// "12,345.60", without the currency.
std::string amount(std::optional<Money> money, int digits);
// "12,345.60 USD".
std::string amount(std::optional<Money> money, const Currency& currency);
// "1 GPU", "1,024 GPUs".
std::string counted(std::int64_t count, std::string_view noun);

// For programs: no separators, exponent or trailing zeros, and empty where unknown.
std::string plain(std::optional<double> value, int most_digits);

}  // namespace gputally::render
