#include "account/ledger/upkeep.h"

#include <fmt/core.h>

#include <unordered_set>
#include <utility>

#include "account/ledger/balance.h"
#include "account/ledger/closed_months.h"
#include "account/ledger/schema.h"
#include "account/ledger/tables.h"
#include "account/ledger/trace_store.h"
#include "base/core/calendar.h"

namespace gputally::ledger {
namespace {

constexpr std::size_t kMostFaults = 100;

Result<void> check_pages(sql::Database& database, std::vector<std::string>& faults) {
  // A server looks after its own.
  if (database.is_postgres()) return {};
  sql::Rows row = TRY(database.query("PRAGMA integrity_check"));
  while (TRY(row.next())) {
    if (row.bytes(0) != "ok") faults.push_back("SQLite reports: " + row.text(0));
  }
  return {};
}

Result<void> check_hours(sql::Database& database, std::vector<std::string>& faults) {
  HourReader reader(database, records::Detail::minutes);
  sql::Rows row = TRY(database.scan(
      sql::RowSize::large, "SELECT start, cluster, usage FROM hours ORDER BY start, cluster"));
  while (faults.size() < kMostFaults && TRY(row.next())) {
    const Instant start = from_unix_ms(row.integer(0));
    const auto hour = reader.read(start, row.bytes(1), row.bytes(2));
    if (!hour) {
      faults.push_back(hour.error().message);
    } else if (const auto fault = find_imbalance(**hour)) {
      faults.push_back(fmt::format("the hour from {} of cluster {} does not add up: {}",
                                   rfc3339(start), row.bytes(1), *fault));
    }
  }
  // An hour is stored in both tables at once, so one without the other was lost.
  sql::Rows lost =
      TRY(database.query("SELECT start, cluster FROM minutes "
                         "EXCEPT SELECT start, cluster FROM hours ORDER BY start, cluster"));
  while (faults.size() < kMostFaults && TRY(lost.next())) {
    faults.push_back(fmt::format("the hour from {} of cluster {} is missing",
                                 rfc3339(from_unix_ms(lost.integer(0))), lost.bytes(1)));
  }
  return {};
}

Result<std::int64_t> bytes_taken(sql::Database& database) {
  if (!database.is_postgres()) {
    return *TRY(
        database.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"));
  }
  std::int64_t bytes = 0;
  for (const Table& table : kTables) {
    const auto size = fmt::format("SELECT pg_total_relation_size(to_regclass('{}'))", table.name);
    bytes += TRY(database.integer(size)).value_or(0);
  }
  return bytes;
}

Result<void> fill(sql::Database& database, std::string_view insert,
                  const std::unordered_set<Id>& ids) {
  constexpr std::size_t kAtOnce = 4096;
  sql::Batch rows;
  for (const Id id : ids) {
    rows.push_back({id});
    if (rows.size() == kAtOnce) TRY(database.insert_each(insert, std::exchange(rows, {})));
  }
  return database.insert_each(insert, rows);
}

// Lists the lines, and the pods of waiting requests, that the hours still refer to.
Result<void> list_used(sql::Database& database) {
  std::unordered_set<Id> lines;
  std::unordered_set<Id> pods;
  records::Period hour;
  HourIds ids;
  sql::Rows row = TRY(database.scan(sql::RowSize::large, "SELECT usage FROM hours"));
  while (TRY(row.next())) {
    if (!decode_usage(row.bytes(0), records::Detail::busy, hour, ids)) {
      return damaged(database, "an hour cannot be read");
    }
    lines.insert(ids.lines.begin(), ids.lines.end());
    pods.insert(ids.waiting_pods.begin(), ids.waiting_pods.end());
  }
  TRY(database.execute(
      "CREATE TEMP TABLE used_lines (id BIGINT); CREATE TEMP TABLE used_pods (id BIGINT)"));
  TRY(fill(database, "INSERT INTO used_lines VALUES (?)", lines));
  return fill(database, "INSERT INTO used_pods VALUES (?)", pods);
}

// With NOT IN, PostgreSQL would go through a large list again for each row.
constexpr const char* kRemoveUnused = R"(
DELETE FROM lines WHERE id IN (SELECT id FROM lines EXCEPT SELECT id FROM used_lines);
DELETE FROM pods WHERE id IN (
  SELECT id FROM pods EXCEPT SELECT id FROM used_pods EXCEPT SELECT pod FROM lines);
DELETE FROM nodes WHERE id IN (SELECT id FROM nodes EXCEPT SELECT node FROM lines);
DELETE FROM cards WHERE id IN (SELECT id FROM cards EXCEPT SELECT card FROM lines);
DELETE FROM label_sets WHERE id IN (
  SELECT id FROM label_sets EXCEPT SELECT labels FROM nodes EXCEPT SELECT labels FROM pods
  EXCEPT SELECT namespace_labels FROM pods);
DELETE FROM clusters WHERE name IN (SELECT name FROM clusters EXCEPT SELECT cluster FROM hours);
DROP TABLE used_lines;
DROP TABLE used_pods;
)";

}  // namespace

Result<CheckResult> check(sql::Database& database) {
  const sql::Transaction moment = TRY(sql::Transaction::reading(database));
  CheckResult result{.version = TRY(stored_version(database))};
  // Some damage stops SQLite's own check.
  if (const Result<void> checked = check_pages(database, result.faults); !checked) {
    result.faults.push_back(checked.error().message);
  }
  if (!result.faults.empty()) return result;
  TRY(check_hours(database, result.faults));
  result.traces = TRY(check_traces(database, result.faults, kMostFaults));
  result.clusters = TRY(list_clusters(database, kAllTime));
  result.closed_months = TRY(closed_months(database));
  result.bytes = TRY(bytes_taken(database));
  return result;
}

Result<std::int64_t> prune(sql::Database& database, Instant before, Pruning pruning) {
  TRY(require_whole_hour(before, "--before"));
  const std::int64_t time = unix_ms(before);
  if (pruning == Pruning::dry_run) {
    return *TRY(database.integer("SELECT count(*) FROM hours WHERE start < ?", {time}));
  }
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  const std::int64_t removed = TRY(database.run("DELETE FROM hours WHERE start < ?", {time}));
  TRY(database.run("DELETE FROM minutes WHERE start < ?", {time}));
  // So that the next backfill does not bring them all back.
  TRY(
      database.run("INSERT INTO settings VALUES ('pruned_before', ?) ON CONFLICT (name) "
                   "DO UPDATE SET value = excluded.value WHERE excluded.value > settings.value",
                   {time}));
  TRY(list_used(database));
  TRY(database.execute(kRemoveUnused));
  TRY(release_free_pages(database));
  TRY(transaction.commit());
  return removed;
}

}  // namespace gputally::ledger
