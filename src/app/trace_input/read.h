#pragma once

#include <memory>
#include <string>
#include <vector>

#include "account/ledger/trace_changes.h"
#include "account/traces/activity.h"
#include "base/core/calendar.h"
#include "base/core/error.h"
#include "base/core/mask.h"
#include "base/core/time.h"

namespace gputally::trace_input {

struct Inputs {
  std::vector<std::string> files;  // Traces, logs or tables of calls. "-" is standard input.
  std::vector<std::string> outcome_files;
  std::string ledger;
  Interval window = kAllTime;        // A trace that starts in it counts whole.
  std::shared_ptr<const Mask> mask;  // Hides the names, if set.
};

// Reads all the inputs as one. `calendar` reads the times in tables that name no zone.
Result<traces::Activity> read_activity(const Inputs& inputs, const Calendar& calendar);

struct Collected {
  ledger::TraceChanges changes;
  std::vector<std::string> warnings;
};

// Stores all that the files hold in the ledger, whatever the window, or on any error nothing.
Result<Collected> collect(const Inputs& inputs, const Calendar& calendar);

}  // namespace gputally::trace_input
