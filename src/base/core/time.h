#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <vector>

namespace gputally {

// Milliseconds are the resolution of Prometheus, so no sample time is ever rounded.
using Duration = std::chrono::milliseconds;
using Instant = std::chrono::sys_time<Duration>;

inline constexpr Duration kSecond = std::chrono::seconds(1);
inline constexpr Duration kMinute = std::chrono::minutes(1);
inline constexpr Duration kHour = std::chrono::hours(1);
inline constexpr Duration kDay = std::chrono::hours(24);

// Beyond any real sample, yet far enough from overflow to add a margin to.
inline constexpr Instant kDistantPast{Duration{-(std::int64_t{1} << 60)}};
inline constexpr Instant kDistantFuture{Duration{std::int64_t{1} << 60}};

constexpr Instant from_unix_ms(std::int64_t milliseconds) {
  return Instant{Duration{milliseconds}};
}

constexpr std::int64_t unix_ms(Instant instant) {
  return instant.time_since_epoch().count();
}

constexpr double in_hours(Duration duration) {
  return static_cast<double>(duration.count()) / static_cast<double>(kHour.count());
}

// The last multiple of `step` since the Unix epoch that is not after `instant`.
constexpr Instant floor_to(Instant instant, Duration step) {
  const Duration rest = instant.time_since_epoch() % step;
  return instant - (rest < Duration::zero() ? rest + step : rest);
}

constexpr Instant ceil_to(Instant instant, Duration step) {
  return floor_to(instant + step - Duration{1}, step);
}

// The end is exclusive.
struct Interval {
  Instant start;
  Instant end;

  [[nodiscard]] constexpr Duration length() const { return end - start; }
  [[nodiscard]] constexpr bool empty() const { return end <= start; }
  [[nodiscard]] constexpr bool contains(Instant time) const { return start <= time && time < end; }
  [[nodiscard]] constexpr Interval clipped(Interval to) const {
    return {std::max(start, to.start), std::min(end, to.end)};
  }
  [[nodiscard]] constexpr Interval widened(Duration margin) const {
    return {start - margin, end + margin};
  }
  auto operator<=>(const Interval&) const = default;
};

inline constexpr Interval kAllTime{kDistantPast, kDistantFuture};

// Sorted intervals that neither overlap nor touch.
using Intervals = std::vector<Interval>;

// Sorts any intervals and joins those that overlap or touch.
Intervals united(std::vector<Interval> intervals);
Intervals without(const Intervals& kept, const Intervals& removed);
Intervals clipped(const Intervals& intervals, Interval to);
Duration total_length(const Intervals& intervals);

}  // namespace gputally
