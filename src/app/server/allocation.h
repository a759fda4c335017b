#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/server/asking.h"

// The bill in the shape of OpenCost's allocation API.
namespace gputally::server {

Result<Document> allocation(const Asking& asking);

// One of OpenCost's windows, widened to whole hours, which are what a ledger holds.
Result<Interval> allocation_window(std::string_view text, const Calendar& calendar, Instant now);

}  // namespace gputally::server
