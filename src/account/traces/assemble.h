#pragma once

#include "account/traces/activity.h"
#include "account/traces/recording.h"
#include "base/core/error.h"

namespace gputally::traces {

// Counts the traces that start in the window. The order in which spans arrived makes no difference.
// A trace with neither a step nor a result, such as a health check, is left out.
Result<Activity> assemble(Recording recording, Interval window = kAllTime);

}  // namespace gputally::traces
