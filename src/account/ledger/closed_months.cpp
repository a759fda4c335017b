#include "account/ledger/closed_months.h"

#include "account/ledger/schema.h"

namespace gputally::ledger {
namespace {

constexpr std::int64_t kFirstVersionWithMonths = 2;

Result<std::vector<std::string>> texts(sql::Database& database, std::string_view query) {
  std::vector<std::string> all;
  sql::Rows row = TRY(database.query(query));
  while (TRY(row.next())) {
    all.push_back(row.text(0));
  }
  return all;
}

Result<std::string> part_of(sql::Database& database, std::string_view query,
                            const std::string& month) {
  sql::Rows row = TRY(database.query(query, {month}));
  if (!TRY(row.next())) return damaged(database, "the closed month " + month + " is missing");
  return row.text(0);
}

}  // namespace

Result<std::vector<std::string>> closed_months(sql::Database& database) {
  if (TRY(stored_version(database)) < kFirstVersionWithMonths) return {};
  return texts(database, "SELECT month FROM closed_months ORDER BY month");
}

Result<std::string> closed_account(sql::Database& database, const std::string& month) {
  return part_of(database, "SELECT account FROM closed_months WHERE month = ?", month);
}

Result<std::string> closed_stretches(sql::Database& database, const std::string& month) {
  return part_of(database, "SELECT stretches FROM closed_months WHERE month = ?", month);
}

Result<bool> close_month(sql::Database& database, const ClosedMonth& month,
                         const std::vector<std::string>& closed_before) {
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  if (TRY(closed_months(database)) != closed_before) return false;
  TRY(database.run("INSERT INTO closed_months VALUES (?, ?, ?, ?)",
                   {month.month, unix_ms(month.closed_at), sql::Blob{month.account},
                    sql::Blob{month.stretches}}));
  TRY(transaction.commit());
  return true;
}

Result<std::vector<std::string>> provider_ids(sql::Database& database) {
  return texts(database, "SELECT DISTINCT provider_id FROM nodes ORDER BY provider_id");
}

}  // namespace gputally::ledger
