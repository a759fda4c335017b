#pragma once

#include <optional>
#include <vector>

#include "account/ledger/trace_changes.h"
#include "account/ledger/writer.h"
#include "app/queries/shard.h"
#include "app/queries/usage_source.h"

namespace gputally::queries {

struct CollectRequest {
  // Read all of this, out to whole hours. Without it: all that files hold, or whatever a server has
  // and the ledger has not had from it, and the last hours again.
  std::optional<Interval> window;
  // Of a server, read only from the hours that it last gave, whatever the window. Repeated rounds
  // set this.
  bool only_recent = false;
  Instant now;
  Shard shard;  // Read only its part of that.
};

struct Collected {
  ledger::Changes changes;
  Intervals hours;                             // In which the source had anything.
  std::optional<ledger::TraceChanges> traces;  // Where any were given.
};

// Reads the source into the ledger. Each slice is stored as it is done, so whatever stops this
// loses nothing, and running it again finishes the work.
Result<Collected> collect(const UsageSource& source, sql::Database& ledger,
                          const CollectRequest& request, const Listeners& listeners);

}  // namespace gputally::queries
