#pragma once

#include <fast_float/fast_float.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/core/error.h"
#include "base/core/time.h"

namespace gputally::prometheus {

// Removes a number from the front of `text`. NaN and +Inf are numbers here.
inline std::optional<double> take_number(std::string_view& text) {
  // Timestamps and most values are short whole numbers, which need no rounding.
  constexpr std::size_t kExactDigits = 15;
  std::uint64_t whole = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && text[digits] >= '0' && text[digits] <= '9'; ++digits) {
    whole = whole * 10 + static_cast<std::uint64_t>(text[digits] - '0');
  }
  if (digits > 0 && digits <= kExactDigits && (digits == text.size() || text[digits] == ' ')) {
    text.remove_prefix(digits);
    return static_cast<double>(static_cast<std::int64_t>(whole));
  }

  const char* start =
      text.starts_with('+') && !text.starts_with("+-") ? text.begin() + 1 : text.begin();
  double number = 0;
  const auto [stop, error] = fast_float::from_chars(start, text.end(), number);
  if (error != std::errc{}) return std::nullopt;
  text = {stop, text.end()};
  return number;
}

// The years 2000 to 2199 in seconds and in milliseconds are far apart, so a timestamp's size tells
// its unit.
inline constexpr double kEarliestSeconds = 946'684'800;
inline constexpr double kLatestSeconds = 7'258'118'400;

inline bool is_in_seconds(double timestamp) {
  return timestamp < kLatestSeconds;
}

// Nothing for a timestamp outside those years in either unit.
inline std::optional<Instant> to_instant(double timestamp) {
  const double milliseconds = is_in_seconds(timestamp) ? timestamp * 1000 : timestamp;
  if (milliseconds >= kEarliestSeconds * 1000 && milliseconds < kLatestSeconds * 1000) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): right for positive numbers, and needs no call.
    return from_unix_ms(static_cast<std::int64_t>(milliseconds + 0.5));
  }
  return std::nullopt;
}

inline std::unexpected<Error> implausible_timestamp() {
  return bad_input("a timestamp is not a date between the years 2000 and 2199",
                   "Timestamps count seconds or milliseconds since 1970.");
}

}  // namespace gputally::prometheus
