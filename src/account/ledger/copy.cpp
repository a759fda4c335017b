#include "account/ledger/copy.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "account/ledger/schema.h"
#include "account/ledger/tables.h"
#include "io/sql/location.h"

namespace gputally::ledger {
namespace {

namespace fs = std::filesystem;

sql::Tuple tuple_of(const sql::Rows& row, std::string_view columns) {
  sql::Tuple tuple;
  for (int column = 0; column < std::ssize(columns); ++column) {
    if (columns[column] == 'i') {
      tuple.emplace_back(row.integer(column));
    } else if (columns[column] == 't') {
      tuple.emplace_back(row.text(column));
    } else {
      tuple.emplace_back(sql::KeptBlob{row.text(column)});
    }
  }
  return tuple;
}

Result<void> copy_table(const Table& table, sql::Database& from, sql::Database& to) {
  std::string insert = fmt::format("INSERT INTO {} VALUES (?", table.name);
  for (std::size_t column = 1; column < table.columns.size(); ++column) {
    insert += ", ?";
  }
  insert += ")";
  const std::size_t at_once = table.large_rows ? 8 : 2048;
  sql::Rows row = TRY(from.scan(table.large_rows ? sql::RowSize::large : sql::RowSize::small,
                                fmt::format("SELECT * FROM {}", table.name)));
  sql::Batch rows;
  while (TRY(row.next())) {
    rows.push_back(tuple_of(row, table.columns));
    if (rows.size() == at_once) TRY(to.insert_each(insert, std::exchange(rows, {})));
  }
  return to.insert_each(insert, rows);
}

// The tables are made in the same transaction, so that a failure leaves none.
Result<void> copy_rows(sql::Database& from, const std::string& location) {
  sql::Database to = TRY(sql::Database::open(location, sql::Database::IfMissing::fail));
  TRY(prepare_empty(to));
  sql::Transaction transaction = TRY(sql::Transaction::writing(to));
  if (TRY(stored_version(to)) != 0) {
    return bad_input(to.path() + ": there is a ledger here already",
                     "A copy replaces nothing. Give it an empty database.");
  }
  const sql::Transaction moment = TRY(sql::Transaction::reading(from));
  const std::int64_t version = TRY(stored_version(from));
  TRY(migrate_to(to, version));
  for (const Table& table : kTables) {
    if (table.since_version <= version) TRY(copy_table(table, from, to));
  }
  TRY(migrate_to(to, format_version()));
  return transaction.commit();
}

Result<void> check_new_file(const std::string& path) {
  TRY(check_location(path));
  std::error_code error;
  // SQLite would apply the log of a ledger that was here before to the copy.
  for (const std::string& name : {path, path + "-wal"}) {
    if (!fs::exists(name, error)) continue;
    return bad_input(name + ": the file exists", "Give the copy a new name, or remove that file.");
  }
  if (!fs::is_directory(fs::absolute(path).parent_path(), error)) {
    return bad_input(path + ": its folder does not exist", "Make the folder, or check the path.");
  }
  return {};
}

// SQLite fills an empty file, which lets the copy be private from the start.
Result<void> create_empty(const std::string& path, const sql::Database& like) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0) return failure(std::strerror(errno));
  ::close(file);
  if (like.is_postgres()) return {};
  std::error_code error;
  const fs::perms allowed = fs::status(like.path(), error).permissions();
  if (!error) fs::permissions(path, allowed | fs::perms::owner_write, error);
  return {};
}

Result<void> rename_to_new(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return {};
  // Not every file system can refuse to replace.
  if (errno == EINVAL && std::rename(from.c_str(), to.c_str()) == 0) return {};
  return failure(std::strerror(errno));
}

// `fill` is given the path of an empty file, which takes its final name once it is whole.
Result<void> write_new_file(const std::string& path, const sql::Database& like,
                            const std::function<Result<void>(const std::string&)>& fill) {
  TRY(check_new_file(path));
  const std::string partial = fmt::format("{}.partial-{}", fs::absolute(path).string(), getpid());
  Result<void> done = create_empty(partial, like);
  if (done) done = fill(partial);
  if (done) done = rename_to_new(partial, path);
  if (done) return {};
  std::error_code error;
  fs::remove(partial, error);
  const Error& cause = done.error();
  return failure(
      fmt::format("{}: cannot write the copy: {}", path, cause.message),
      cause.hint.empty() ? "Check that its folder may be written and has room." : cause.hint);
}

}  // namespace

Result<void> back_up(sql::Database& database, const std::string& path) {
  if (sql::is_postgres_url(path)) {
    return bad_input("a backup is a file", "`gputally ledger copy` copies to a database.");
  }
  if (database.is_postgres()) return copy(database, path);
  return write_new_file(path, database, [&](const std::string& partial) -> Result<void> {
    TRY(database.run("VACUUM INTO ?", {partial}));
    return {};
  });
}

Result<void> copy(sql::Database& from, const std::string& to) {
  if (sql::is_postgres_url(to)) return copy_rows(from, to);
  return write_new_file(to, from,
                        [&](const std::string& partial) { return copy_rows(from, partial); });
}

}  // namespace gputally::ledger
