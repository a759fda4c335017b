#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "base/core/time.h"

namespace gputally {

// Days and months as people in one time zone see them, daylight saving included.
class Calendar {
 public:
  Calendar();  // UTC.
  static Result<Calendar> in_zone(std::string_view name);

  [[nodiscard]] const std::string& zone_name() const;

  // Reads RFC 3339, Unix seconds, or a date with an optional time as people type them. A time
  // without an offset is local. A date whose day and month could be swapped is refused.
  [[nodiscard]] Result<Instant> parse_time(std::string_view text) const;
  // Reads "2026-10" or "October 2026".
  [[nodiscard]] Result<Interval> parse_month(std::string_view text) const;

  [[nodiscard]] Interval day_of(Instant instant) const;
  [[nodiscard]] Interval month_of(Instant instant) const;

  // Local time in a strftime pattern.
  [[nodiscard]] std::string format(Instant instant, const std::string& pattern) const;

 private:
  struct Zone;
  explicit Calendar(std::shared_ptr<const Zone> zone);

  std::shared_ptr<const Zone> zone_;
};

// In UTC, with milliseconds only where there are any.
std::string rfc3339(Instant instant);

// Reads "90s", "5m", "1.5h", "7d", "2 weeks" or "1h30m".
Result<Duration> parse_duration(std::string_view text);
// The two largest units, as in "1h 30m".
std::string format_duration(Duration duration);

Instant current_time();

}  // namespace gputally
