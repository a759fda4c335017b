#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/core/calendar.h"
#include "base/core/text.h"

namespace gputally::cli {

// A --time-limit, which is on the whole command and runs from when it is parsed.
class TimeLimit {
 public:
  static Result<TimeLimit> parse(const std::string& text) {
    if (text == "0" || text == "0s") return TimeLimit(Duration::zero());
    const Result<Duration> limit = parse_duration(parse_number(text) ? text + "s" : text);
    if (!limit) return std::unexpected(limit.error().at("--time-limit"));
    if (*limit > kDay) return bad_input("--time-limit: is more than a day", "Try 10s or 5m.");
    return TimeLimit(*limit);
  }

  // After a wait that is not the command's own work.
  void restart() { start_ = Clock::now(); }

  // Reading is taken off it, and some is kept for writing so many rows.
  [[nodiscard]] Duration left_to_search(std::int64_t rows) const {
    const auto to_write = limit_ / 20 + rows * std::chrono::microseconds(10);
    return std::chrono::floor<Duration>(limit_ - (Clock::now() - start_) - to_write);
  }

 private:
  using Clock = std::chrono::steady_clock;

  explicit TimeLimit(Duration limit) : limit_(limit) {}

  Duration limit_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace gputally::cli
