#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "account/ledger/trace_changes.h"
#include "account/ledger/upkeep.h"
#include "account/traces/recording.h"

// Spans are stored as they arrived and counted when they are read, so a late one can still show
// that its parent only repeated it.
namespace gputally::ledger {

// Stores all of the recording or none of it, merging each trace with what is there.
Result<TraceChanges> store_traces(sql::Database& database, traces::Recording& recording);

// Adds the traces that start in the window with their verdicts, and all batch results.
Result<void> load_traces(sql::Database& database, Interval window, traces::Recording& recording);

// Counts the traces, and adds a fault for each that cannot be read.
Result<std::int64_t> check_traces(sql::Database& database, std::vector<std::string>& faults,
                                  std::size_t most_faults);

// Removes the traces that start before `before` with their verdicts, and earlier batch results.
// Returns how many traces that is.
Result<std::int64_t> prune_traces(sql::Database& database, Instant before, Pruning pruning);

}  // namespace gputally::ledger
