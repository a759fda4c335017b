#pragma once

#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally::cli {

// From 0 to under 1, as "1%" or "0.01".
Result<double> parse_share(std::string_view typed);

// A whole number from 1 to `most`. A flag that was not given leaves the default.
Result<void> count_flag(std::string_view flag, const std::string& text, std::size_t most,
                        std::size_t& count);

// A flag that was not given leaves the default.
template <class T, class Value>
Result<void> read_flag(const char* flag, const std::string& text,
                       Result<T> (*parse)(std::string_view), Value& value) {
  if (text.empty()) return {};
  const Result<T> parsed = parse(text);
  if (!parsed) return std::unexpected(parsed.error().at(flag));
  value = *parsed;
  return {};
}

}  // namespace gputally::cli
