#pragma once

#include <fast_float/fast_float.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/core/error.h"
#include "base/core/time.h"

namespace gputally::prometheus {

// Removes a number from the front of `text`. NaN and +Inf are numbers here.
[[gnu::always_inline]] inline bool take_number(std::string_view& text, double& number) {
  // Timestamps and most values are short whole numbers, which need no rounding.
  constexpr std::ptrdiff_t kExactDigits = 15;
  const char* start = text.begin();
  const char* stop = start;
  std::uint64_t whole = 0;
  for (; stop != text.end() && *stop >= '0' && *stop <= '9'; ++stop) {
    whole = whole * 10 + static_cast<std::uint64_t>(*stop - '0');
  }
  if (stop != start && stop - start <= kExactDigits && (stop == text.end() || *stop == ' ')) {
    number = static_cast<double>(static_cast<std::int64_t>(whole));
  } else {
    if (text.starts_with('+') && !text.starts_with("+-")) ++start;
    const auto read = fast_float::from_chars(start, text.end(), number);
    if (read.ec != std::errc{}) return false;
    stop = read.ptr;
  }
  text = {stop, text.end()};
  return true;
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
