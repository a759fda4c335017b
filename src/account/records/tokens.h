#pragma once

#include <cstdint>

namespace gputally::records {

// The first four are disjoint.
struct Tokens {
  std::int64_t fresh_input = 0;
  std::int64_t cache_read = 0;
  std::int64_t cache_write = 0;
  std::int64_t output = 0;
  std::int64_t reasoning = 0;  // A part of output.

  [[nodiscard]] constexpr std::int64_t input() const {
    return fresh_input + cache_read + cache_write;
  }
  constexpr Tokens& operator+=(const Tokens& more) {
    fresh_input += more.fresh_input;
    cache_read += more.cache_read;
    cache_write += more.cache_write;
    output += more.output;
    reasoning += more.reasoning;
    return *this;
  }
  bool operator==(const Tokens&) const = default;
};

}  // namespace gputally::records
