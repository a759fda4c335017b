#include "app/queries/window.h"

#include <fmt/core.h>

namespace gputally::queries {
namespace {

template <class T>
Result<T> of_flag(std::string_view flag, Result<T> result) {
  if (!result) return std::unexpected(result.error().at(flag));
  return result;
}

Result<Interval> read_window(const WindowText& text, const Calendar& calendar,
                             const SourceFacts& source) {
  if (!text.month.empty()) {
    if (!text.start.empty() || !text.end.empty() || !text.last.empty()) {
      return bad_input("--month is a whole window", "Leave out --start, --end and --last.");
    }
    return of_flag("--month", calendar.parse_month(text.month));
  }
  if (!text.last.empty() && !text.start.empty()) {
    return bad_input("--last and --start both set the window's start", "Leave one out.");
  }
  Interval window = source.default_window;
  if (!text.end.empty()) {
    window.end = TRY(of_flag("--end", calendar.parse_time(text.end)));
    if (!source.bounded) window.start = window.end - source.default_window.length();
  }
  if (!text.start.empty()) window.start = TRY(of_flag("--start", calendar.parse_time(text.start)));
  if (!text.last.empty()) {
    window.start = window.end - TRY(of_flag("--last", parse_duration(text.last)));
  }
  return window;
}

}  // namespace

Result<Interval> resolve_window(const WindowText& text, const Calendar& calendar,
                                const SourceFacts& source) {
  const Interval window = TRY(read_window(text, calendar, source));
  if (source.snapshot) return source.default_window;
  if (window.empty()) {
    const bool both_given = !text.start.empty() && !text.end.empty();
    return bad_input(fmt::format("the window from {} to {} is empty", rfc3339(window.start),
                                 rfc3339(window.end)),
                     both_given || !source.bounded
                         ? "Make --start earlier than --end, which is exclusive."
                         : source.when_empty);
  }
  if (window.length() > kLongestWindow) {
    return bad_input(fmt::format("the window from {} to {} is over ten years long",
                                 rfc3339(window.start), rfc3339(window.end)),
                     "Check the years in --start and --end.");
  }
  return window;
}

}  // namespace gputally::queries
