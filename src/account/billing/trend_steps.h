#pragma once

#include <vector>

#include "base/core/calendar.h"

namespace gputally::billing {

// Cuts a window into about 200 steps at most. Past three hours they meet on whole hours of UTC, the
// finest that a ledger knows, and as near to local midnight as that allows.
std::vector<Interval> trend_steps(Interval window, const Calendar& calendar);

}  // namespace gputally::billing
