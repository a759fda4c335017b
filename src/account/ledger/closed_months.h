#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/core/time.h"
#include "io/sql/database.h"

// Closed months, which are only ever added. Their bytes are account/chargeback's, and refer to no
// other table, so pruning leaves them whole.
namespace gputally::ledger {

// Their names, as in "2026-10", oldest first. A ledger of version 1 has none.
Result<std::vector<std::string>> closed_months(sql::Database& database);

// Of a month that is closed.
Result<std::string> closed_account(sql::Database& database, const std::string& month);
Result<std::string> closed_stretches(sql::Database& database, const std::string& month);

struct ClosedMonth {
  std::string month;
  Instant closed_at;
  std::string account;
  std::string stretches;
};

// Stores the month whole, or not at all. Its adjustments hold only while `closed_before` are the
// months that are closed: if another was closed meanwhile, stores nothing and returns false.
Result<bool> close_month(sql::Database& database, const ClosedMonth& month,
                         const std::vector<std::string>& closed_before);

// Of every node that the ledger knows.
Result<std::vector<std::string>> provider_ids(sql::Database& database);

}  // namespace gputally::ledger
