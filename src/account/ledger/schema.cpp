#include "account/ledger/schema.h"

#include <fmt/core.h>

#include <filesystem>

namespace gputally::ledger {
namespace {

constexpr std::int64_t kApplicationId = 0x47505554;  // "GPUT".

// Entry N takes a ledger from version N to N + 1. A released entry never changes; docs/ledger.md
// describes the result. Times are Unix milliseconds.
constexpr const char* kMigrations[] = {
    R"(
CREATE TABLE label_sets (id INTEGER PRIMARY KEY, labels BLOB NOT NULL UNIQUE);
CREATE TABLE cards (
  id INTEGER PRIMARY KEY, uuid TEXT NOT NULL, gpu_index TEXT NOT NULL, model TEXT NOT NULL,
  ordinal INTEGER NOT NULL,
  UNIQUE (uuid, gpu_index, model, ordinal));
CREATE TABLE nodes (
  id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, name TEXT NOT NULL, provider_id TEXT NOT NULL,
  labels INTEGER NOT NULL, cards INTEGER NOT NULL, unmatched INTEGER NOT NULL,
  UNIQUE (cluster, name, provider_id, labels, cards, unmatched));
CREATE TABLE pods (
  id INTEGER PRIMARY KEY, namespace TEXT NOT NULL, name TEXT NOT NULL,
  workload_kind TEXT NOT NULL, workload_name TEXT NOT NULL, labels INTEGER NOT NULL,
  namespace_labels INTEGER NOT NULL,
  UNIQUE (name, namespace, workload_kind, workload_name, labels, namespace_labels));
CREATE TABLE lines (
  id INTEGER PRIMARY KEY, card INTEGER NOT NULL, node INTEGER NOT NULL, pod INTEGER NOT NULL,
  mig_profile TEXT NOT NULL, kind INTEGER NOT NULL, evidence INTEGER NOT NULL,
  rule INTEGER NOT NULL, estimated INTEGER NOT NULL, exclusive INTEGER NOT NULL,
  UNIQUE (pod, card, node, mig_profile, kind, evidence, rule, estimated, exclusive));

CREATE TABLE clusters (name TEXT PRIMARY KEY, simulated INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE hours (
  start INTEGER NOT NULL, cluster TEXT NOT NULL, usage BLOB NOT NULL,
  PRIMARY KEY (start, cluster));
CREATE TABLE minutes (
  start INTEGER NOT NULL, cluster TEXT NOT NULL, signals BLOB NOT NULL,
  PRIMARY KEY (start, cluster));

CREATE TABLE source_clusters (
  source TEXT NOT NULL, cluster TEXT NOT NULL, PRIMARY KEY (source, cluster)) WITHOUT ROWID;
CREATE TABLE source_hours (
  source TEXT NOT NULL, start INTEGER NOT NULL, until INTEGER NOT NULL,
  PRIMARY KEY (source, start)) WITHOUT ROWID;
CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
)",
    R"(
CREATE TABLE closed_months (
  month TEXT PRIMARY KEY, closed_at INTEGER NOT NULL, account BLOB NOT NULL,
  stretches BLOB NOT NULL);

CREATE TABLE traces (
  id TEXT PRIMARY KEY, spelling TEXT NOT NULL, start INTEGER NOT NULL, spans BLOB NOT NULL);
CREATE INDEX traces_by_start ON traces (start);
CREATE TABLE claims (
  trace TEXT NOT NULL, kind INTEGER NOT NULL, response INTEGER NOT NULL, evaluation TEXT NOT NULL,
  time_ns INTEGER NOT NULL, verified INTEGER NOT NULL, text TEXT NOT NULL,
  PRIMARY KEY (trace, kind, response, evaluation)) WITHOUT ROWID;
CREATE TABLE batch_results (
  workload TEXT NOT NULL, outcome TEXT NOT NULL, time INTEGER NOT NULL, verified INTEGER NOT NULL,
  PRIMARY KEY (workload, outcome, time)) WITHOUT ROWID;
)"};

// 0 for an empty file.
Result<std::int64_t> checked_version(sql::Database& database) {
  // One statement, so that another process cannot create the ledger between two of these.
  sql::Rows row = TRY(
      database.query("SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
                     "FROM pragma_application_id, pragma_user_version"));
  TRY(row.next());
  const std::int64_t version = row.integer(1);
  if (row.integer(0) == 0 && version == 0 && row.integer(2) == 0) return 0;
  if (row.integer(0) != kApplicationId || version < 1) {
    return bad_input(database.path() + ": this SQLite database is not a gputally ledger",
                     "Check the path. The file was left as it is.");
  }
  if (version > format_version()) {
    return bad_input(
        fmt::format("{}: the ledger has format version {}, newer than this gputally's {}",
                    database.path(), version, format_version()),
        "Upgrade gputally. The file was left as it is.");
  }
  return version;
}

Result<void> migrate(sql::Database& database) {
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  for (auto version = TRY(checked_version(database)); version < format_version(); ++version) {
    TRY(database.execute(kMigrations[version]));
  }
  TRY(database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                   kApplicationId, format_version())));
  return transaction.commit();
}

}  // namespace

std::int64_t format_version() {
  return std::ssize(kMigrations);
}

Result<sql::Database> open_ledger(const std::string& path, Access access) {
  const auto no_ledger = [&] {
    return bad_input(path + ": there is no ledger here",
                     "Check the path, or make one with `gputally collect`.");
  };
  if (path.contains("://")) {
    // It is not repeated, as it may hold a password.
    return bad_input("--ledger takes the path of a file, not a URL",
                     "A server of metrics goes after --prometheus.");
  }
  const bool collecting = access == Access::collect;
  std::error_code unreadable;
  if (!collecting && !std::filesystem::exists(path, unreadable) && !unreadable) return no_ledger();

  using IfMissing = sql::Database::IfMissing;
  sql::Database database =
      TRY(sql::Database::open(path, collecting ? IfMissing::create : IfMissing::fail));
  const std::int64_t version = TRY(checked_version(database));
  if (version == 0 && !collecting) return no_ledger();
  // Only a new file can be told to give pruned pages back.
  if (version == 0) TRY(database.execute("PRAGMA auto_vacuum = INCREMENTAL"));
  if (collecting) TRY(database.use_write_ahead_log());
  if (access != Access::existing && version < format_version()) TRY(migrate(database));
  return database;
}

Result<std::int64_t> stored_version(sql::Database& database) {
  return checked_version(database);
}

std::unexpected<Error> damaged(const sql::Database& database, std::string_view what) {
  return failure(
      fmt::format("{}: the ledger is damaged: {}", database.path(), what),
      "`gputally ledger check` lists all the damage. Restore a backup and collect again.");
}

}  // namespace gputally::ledger
