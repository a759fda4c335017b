#include "account/ledger/schema.h"

#include <fmt/core.h>

#include <filesystem>

#include "account/ledger/tables.h"
#include "io/sql/location.h"

namespace gputally::ledger {
namespace {

constexpr std::int64_t kApplicationId = 0x47505554;  // "GPUT".

Result<std::int64_t> sqlite_version(sql::Database& database) {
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
  return version;
}

// Those of extensions do not count: some hosts put them in every new database.
constexpr std::string_view kTablesOfSchema = R"(
SELECT count(*), count(*) FILTER (WHERE relname = 'gputally_ledger') FROM pg_class
WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
  AND relkind IN ('r', 'p')
  AND NOT EXISTS (SELECT FROM pg_depend
                  WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'))";

Result<std::int64_t> postgres_version(sql::Database& database) {
  const auto not_a_ledger = [&] {
    return bad_input(database.path() + ": this PostgreSQL database is not a gputally ledger",
                     "Give the ledger a database of its own, or an empty schema with "
                     "?options=-csearch_path%3DSCHEMA. The database was left as it is.");
  };
  if (TRY(database.integer("SELECT to_regclass('gputally_ledger') IS NULL")) == 1) {
    // Another process may have created the ledger since.
    sql::Rows tables = TRY(database.query(kTablesOfSchema));
    TRY(tables.next());
    if (tables.integer(0) == 0) return 0;
    if (tables.integer(1) == 0) return not_a_ledger();
  }
  const auto version = TRY(database.integer("SELECT version FROM gputally_ledger"));
  if (version < 1) return not_a_ledger();
  return *version;
}

// 0 for an empty database.
Result<std::int64_t> checked_version(sql::Database& database) {
  const std::int64_t version =
      TRY(database.is_postgres() ? postgres_version(database) : sqlite_version(database));
  if (version <= format_version()) return version;
  return bad_input(
      fmt::format("{}: the ledger has format version {}, newer than this gputally's {}",
                  database.path(), version, format_version()),
      "Upgrade gputally. The ledger was left as it is.");
}

Result<void> migrate(sql::Database& database) {
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  TRY(migrate_to(database, format_version()));
  return transaction.commit();
}

}  // namespace

std::int64_t format_version() {
  return std::ssize(kSqliteMigrations);
}

Result<void> migrate_to(sql::Database& database, std::int64_t version) {
  const auto& migrations = database.is_postgres() ? kPostgresMigrations : kSqliteMigrations;
  for (auto next = TRY(checked_version(database)); next < version; ++next) {
    TRY(database.execute(migrations[next]));
  }
  if (database.is_postgres()) {
    return database.execute(fmt::format("UPDATE gputally_ledger SET version = {}", version));
  }
  return database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, version));
}

Result<void> prepare_empty(sql::Database& database) {
  // Only a new file can be told to give pruned pages back.
  if (database.is_postgres()) return {};
  return database.execute("PRAGMA auto_vacuum = INCREMENTAL");
}

Result<void> release_free_pages(sql::Database& database) {
  // PostgreSQL's autovacuum sees to that.
  if (database.is_postgres()) return {};
  return database.execute("PRAGMA incremental_vacuum");
}

Result<void> check_location(const std::string& path) {
  const bool names_a_server = path.contains("://") || path.contains("password=");
  if (!names_a_server || sql::is_postgres_url(path)) return {};
  // It is not repeated, as it may hold a password.
  return bad_input("a ledger is the path of a file, or a URL that starts with postgresql://",
                   "A server of metrics goes after --prometheus.");
}

Result<sql::Database> open_ledger(const std::string& path, Access access) {
  const bool is_file = !sql::is_postgres_url(path);
  const auto no_ledger = [&] {
    return bad_input(sql::shown(path) + ": there is no ledger here",
                     fmt::format("Check the {}, or make one with `gputally collect`.",
                                 is_file ? "path" : "URL"));
  };
  TRY(check_location(path));
  const bool collecting = access == Access::collect;
  std::error_code unreadable;
  if (is_file && !collecting && !std::filesystem::exists(path, unreadable) && !unreadable) {
    return no_ledger();
  }

  using IfMissing = sql::Database::IfMissing;
  sql::Database database =
      TRY(sql::Database::open(path, collecting ? IfMissing::create : IfMissing::fail));
  const std::int64_t version = TRY(checked_version(database));
  if (version == 0 && !collecting) return no_ledger();
  if (version == 0) TRY(prepare_empty(database));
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
