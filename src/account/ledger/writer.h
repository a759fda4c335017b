#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "account/records/usage.h"
#include "io/sql/database.h"

namespace gputally::ledger {

struct Origin {
  // Names a server and what was asked of it, so that collecting can resume. Empty for files.
  std::string source;
  bool simulated = false;
  Instant now = kDistantFuture;  // An hour that has not ended by then does not count as read.
};

// In hours of one cluster each.
struct Changes {
  std::int64_t added = 0;
  std::int64_t updated = 0;
  std::int64_t unchanged = 0;
};

// Stores periods that start on whole hours and have Detail::minutes, all or none of them, merging
// each with what is there. Adds to `changes`.
Result<void> store_hours(sql::Database& database, std::vector<records::Period> hours,
                         const Origin& origin, Changes& changes);

// What has come from one source so far.
struct Progress {
  Intervals hours;
  std::set<std::string> clusters;
  Instant pruned_before = kDistantPast;  // Of the whole ledger.
};

Result<Progress> progress_of(sql::Database& database, std::string_view source);
// Makes the source count as never read, so that the next backfill reads all that it has.
Result<void> forget_progress(sql::Database& database, std::string_view source);

}  // namespace gputally::ledger
