#pragma once

#include <cstdint>
#include <string_view>

#include "app/queries/usage_source.h"
#include "base/core/calendar.h"

namespace gputally::month_end {

// From the loosest to the strictest.
enum class Span : std::uint8_t { month_so_far, whole_months, one_month };

struct MonthNeed {
  Span span = Span::one_month;
  std::string_view flag;  // That needs it.
};

// A window that was asked for must already be as needed. A default one is grown to the months that
// files touch, or for a month so far, taken back to the start of this month.
Result<Interval> monthly_window(Interval window, bool asked_for, MonthNeed need,
                                const queries::SourceFacts& source, const Calendar& calendar);

}  // namespace gputally::month_end
