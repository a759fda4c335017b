#include <fmt/core.h>

#include "app/server/allocation.h"
#include "base/core/text.h"

namespace gputally::server {
namespace {

// OpenCost's weeks start on Sunday.
Instant week_start(const Calendar& calendar, Instant time) {
  const double days = *parse_number(calendar.format(time, "%w"));
  const Instant noon = calendar.day_of(time).start + (12 * kHour);
  return calendar.day_of(noon - (static_cast<int>(days) * kDay)).start;
}

Result<Interval> exact_window(std::string_view text, const Calendar& calendar, Instant now) {
  const std::string word = lower_case(text);
  const Instant today = calendar.day_of(now).start;
  const Instant week = week_start(calendar, now);
  const Instant month = calendar.month_of(now).start;
  if (word == "today") return calendar.day_of(now);
  if (word == "yesterday") return calendar.day_of(today - kHour);
  if (word == "week") return Interval{week, now};
  if (word == "lastweek") return Interval{week_start(calendar, week - kHour), week};
  if (word == "month") return Interval{month, now};
  if (word == "lastmonth") return calendar.month_of(month - kHour);
  const std::vector<std::string_view> ends = split(text, ",");
  if (ends.size() == 2) {
    return Interval{TRY(calendar.parse_time(ends[0])), TRY(calendar.parse_time(ends[1]))};
  }
  const Instant end = ceil_to(now, kHour);
  return Interval{end - TRY(parse_duration(text)), end};
}

}  // namespace

Result<Interval> allocation_window(std::string_view text, const Calendar& calendar, Instant now) {
  const Result<Interval> window = exact_window(text, calendar, now);
  if (!window || window->empty() || window->length() > 3660 * kDay) {
    return bad_input(fmt::format("window: \"{}\" is not a window of up to ten years", text),
                     "Write 7d, today, yesterday, week, lastweek, month, lastmonth, or two times "
                     "with a comma between them.");
  }
  return Interval{floor_to(window->start, kHour), ceil_to(window->end, kHour)};
}

}  // namespace gputally::server
