#include "account/ledger/upkeep.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <unordered_set>

#include "account/ledger/balance.h"
#include "account/ledger/closed_months.h"
#include "account/ledger/schema.h"
#include "account/ledger/trace_store.h"
#include "base/core/calendar.h"

namespace gputally::ledger {
namespace {

constexpr std::size_t kMostFaults = 100;

Result<void> check_pages(sql::Database& database, std::vector<std::string>& faults) {
  sql::Rows row = TRY(database.query("PRAGMA integrity_check"));
  while (TRY(row.next())) {
    if (row.bytes(0) != "ok") faults.push_back("SQLite reports: " + row.text(0));
  }
  return {};
}

Result<void> check_hours(sql::Database& database, std::vector<std::string>& faults) {
  HourReader reader(database, records::Detail::minutes);
  sql::Rows row = TRY(database.query("SELECT start, cluster, usage FROM hours ORDER BY start"));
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
  sql::Rows lost = TRY(
      database.query("SELECT start, cluster FROM minutes EXCEPT SELECT start, cluster FROM hours"));
  while (faults.size() < kMostFaults && TRY(lost.next())) {
    faults.push_back(fmt::format("the hour from {} of cluster {} is missing",
                                 rfc3339(from_unix_ms(lost.integer(0))), lost.bytes(1)));
  }
  return {};
}

// Lists the lines, and the pods of waiting requests, that the hours still refer to.
Result<void> list_used(sql::Database& database) {
  std::unordered_set<Id> lines;
  std::unordered_set<Id> pods;
  records::Period hour;
  HourIds ids;
  sql::Rows row = TRY(database.query("SELECT usage FROM hours"));
  while (TRY(row.next())) {
    if (!decode_usage(row.bytes(0), records::Detail::busy, hour, ids)) {
      return damaged(database, "an hour cannot be read");
    }
    lines.insert(ids.lines.begin(), ids.lines.end());
    pods.insert(ids.waiting_pods.begin(), ids.waiting_pods.end());
  }
  TRY(
      database.execute("CREATE TEMP TABLE used_lines (id INTEGER PRIMARY KEY);"
                       "CREATE TEMP TABLE used_pods (id INTEGER PRIMARY KEY)"));
  for (const Id id : lines) {
    TRY(database.run("INSERT INTO used_lines VALUES (?)", {id}));
  }
  for (const Id id : pods) {
    TRY(database.run("INSERT INTO used_pods VALUES (?)", {id}));
  }
  return {};
}

constexpr const char* kRemoveUnused = R"(
DELETE FROM lines WHERE id NOT IN used_lines;
DELETE FROM pods WHERE id NOT IN used_pods AND id NOT IN (SELECT pod FROM lines);
DELETE FROM nodes WHERE id NOT IN (SELECT node FROM lines);
DELETE FROM cards WHERE id NOT IN (SELECT card FROM lines);
DELETE FROM label_sets WHERE id NOT IN (
  SELECT labels FROM nodes UNION SELECT labels FROM pods UNION SELECT namespace_labels FROM pods);
DELETE FROM clusters WHERE name NOT IN (SELECT cluster FROM hours);
DROP TABLE used_lines;
DROP TABLE used_pods;
PRAGMA incremental_vacuum;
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
  result.bytes = *TRY(
      database.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"));
  return result;
}

Result<void> back_up(sql::Database& database, const std::string& path) {
  std::error_code error;
  if (std::filesystem::exists(path, error)) {
    return bad_input(path + ": the file exists",
                     "Give the backup a new name, or remove that file.");
  }
  const std::filesystem::path target = std::filesystem::absolute(path);
  if (!std::filesystem::is_directory(target.parent_path(), error)) {
    return bad_input(path + ": its folder does not exist", "Make the folder, or check the path.");
  }
  const std::string partial = fmt::format("{}.partial-{}", target.string(), getpid());
  // SQLite fills an empty file, which lets the copy be as private as the ledger from the start.
  const std::filesystem::perms allowed =
      std::filesystem::status(database.path(), error).permissions();
  std::ofstream(partial).close();
  std::filesystem::permissions(partial, allowed | std::filesystem::perms::owner_write, error);
  const Result<std::int64_t> copied = database.run("VACUUM INTO ?", {partial});
  if (copied) std::filesystem::rename(partial, path, error);
  if (copied && !error) return {};
  const std::string cause = copied ? error.message() : copied.error().message;
  std::filesystem::remove(partial, error);
  return failure(fmt::format("{}: cannot write the backup: {}", path, cause),
                 "Check that its folder may be written and has room.");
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
      database.run("INSERT INTO settings VALUES ('pruned_before', ?1) "
                   "ON CONFLICT DO UPDATE SET value = max(value, ?1)",
                   {time}));
  TRY(list_used(database));
  TRY(database.execute(kRemoveUnused));
  TRY(transaction.commit());
  return removed;
}

}  // namespace gputally::ledger
