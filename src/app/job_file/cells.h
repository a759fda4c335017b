#pragma once

#include <optional>
#include <string_view>

#include "base/core/calendar.h"

// Times and counts as people type them into a plan. Errors do not name their place.
namespace gputally::plan {

struct TypedTime {
  enum class Kind : std::uint8_t {
    dated,     // "2026-01-05 17:00", "tomorrow 9am", "now"
    clock,     // "12:00", "5pm", "06:00+1", "Fri 17:00": on a day that the context gives
    relative,  // "90m", "+1.5h": after a time that the context gives
  };

  Kind kind = Kind::dated;
  Instant instant;
  Duration offset{};  // Since midnight as the clock shows it, or since the context's time.
  int weekday = 0;    // Of a clock that names one: from 1 for Monday.

  // After which a clock shows the same time again.
  [[nodiscard]] Duration period() const { return weekday > 0 ? 7 * kDay : kDay; }

  // For a clock, `context` is any time of its day, or of the six days before its weekday.
  [[nodiscard]] Instant resolved(Instant context, const Calendar& calendar) const;
};

Result<TypedTime> parse_typed_time(std::string_view text, const Calendar& calendar, Instant now);

// "90m", "1,5 h", "1h30", "PT1H30M", hours and minutes as in "1:30" and "1:30:00", or Slurm's
// "1-12:00:00".
Result<Duration> parse_runtime(std::string_view text);

// A whole number of GPUs from `least` to `most`.
Result<int> parse_gpus(std::string_view text, int least, int most);

// "20%" or "0.2" of each runtime, or a length such as "10m".
struct Margin {
  double fraction = 0;
  Duration fixed{};

  static Result<Margin> parse(std::string_view text);
  [[nodiscard]] Duration added_to(Duration runtime) const;
};

}  // namespace gputally::plan
