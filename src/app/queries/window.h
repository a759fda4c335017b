#pragma once

#include <string>

#include "app/queries/usage_source.h"
#include "base/core/calendar.h"

namespace gputally::queries {

// A longer window is a mistyped year or a wrong clock, and would take hours to find empty.
inline constexpr Duration kLongestWindow = 3660 * kDay;

// The window flags as they were typed; empty where not given.
struct WindowText {
  std::string start;
  std::string end;
  std::string last;
  std::string month;

  [[nodiscard]] bool empty() const {
    return start.empty() && end.empty() && last.empty() && month.empty();
  }
};

// What the flags leave open comes from the source's default window. A snapshot has only that one.
Result<Interval> resolve_window(const WindowText& text, const Calendar& calendar,
                                const SourceFacts& source);

}  // namespace gputally::queries
