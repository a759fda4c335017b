#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "account/ledger/copy.h"
#include "account/ledger/reader.h"

// Checking and pruning. A collector may be at work meanwhile.
namespace gputally::ledger {

struct CheckResult {
  std::vector<Cluster> clusters;
  std::vector<std::string> closed_months;
  std::int64_t version = 0;
  std::int64_t bytes = 0;
  std::int64_t traces = 0;
  std::vector<std::string> faults;  // The first hundred at most.
};

// Reads every page, hour and trace, and adds up every card.
Result<CheckResult> check(sql::Database& database);

enum class Pruning : std::uint8_t { for_real, dry_run };

// Removes the hours before `before`, and the pods, nodes and labels that only they used. Returns
// how many hours of one cluster each that is.
Result<std::int64_t> prune(sql::Database& database, Instant before, Pruning pruning);

}  // namespace gputally::ledger
