#include "io/sql/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>
#include <cstring>

namespace gputally::sql {
namespace {

// Long enough for another process to prune or store its largest slice.
constexpr int kPatienceMs = 120'000;

int bind(sqlite3_stmt* statement, int position, const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  const auto* blob = std::get_if<Blob>(&value);
  const std::string_view bytes = blob != nullptr ? blob->bytes : std::get<std::string_view>(value);
  // SQLite takes a null pointer for NULL, which an empty value is not.
  const char* data = bytes.empty() ? "" : bytes.data();
  if (blob != nullptr) {
    return sqlite3_bind_blob64(statement, position, data, bytes.size(), SQLITE_TRANSIENT);
  }
  return sqlite3_bind_text64(statement, position, data, bytes.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

std::string_view hint_for(int code) {
  switch (code) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return "The disk may be full. What was stored before is intact: make room and run this "
             "again.";
    case SQLITE_BUSY:
      return "Another process has been writing to it for two minutes. Try again when it is done.";
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      return "Check the path, and that both the file and its folder may be written.";
    case SQLITE_NOTADB:
      return "Check the path: this is some other kind of file.";
    default:
      return "If the file is damaged, restore a backup.";
  }
}

}  // namespace

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
}

Result<bool> Rows::next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) return std::unexpected(database_->last_error());
  return code == SQLITE_ROW;
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Database::Close::operator()(sqlite3* connection) const {
  sqlite3_close_v2(connection);
}

void Database::Close::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Result<Database> Database::open(const std::string& path, IfMissing if_missing) {
  // Readers ask for write access too: the last one out folds the log back into the one file.
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  if (if_missing == IfMissing::create) flags |= SQLITE_OPEN_CREATE;
  // Names such as ":memory:" and "file:..." must stay the names of files.
  const std::string file = path.starts_with('/') ? path : "./" + path;
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &connection, flags, nullptr);
  Database database(path, connection);
  if (code != SQLITE_OK) return std::unexpected(database.last_error());
  sqlite3_busy_timeout(connection, kPatienceMs);
  return database;
}

Error Database::last_error() const {
  const int code = sqlite3_errcode(connection_.get());
  std::string message = fmt::format("{}: {}", path_, sqlite3_errmsg(connection_.get()));
  const int cause = sqlite3_system_errno(connection_.get());
  if (cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
    message += fmt::format(" ({})", std::strerror(cause));
  }
  const bool users_fault = code == SQLITE_NOTADB || code == SQLITE_CANTOPEN;
  return {users_fault ? Error::Kind::bad_input : Error::Kind::failed, std::move(message),
          std::string(hint_for(code))};
}

Result<void> Database::execute(const std::string& script) {
  if (sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK) {
    return {};
  }
  return std::unexpected(last_error());
}

Result<Rows> Database::query(std::string_view sql, Values values) {
  auto kept = statements_.find(sql);
  if (kept == statements_.end()) {
    sqlite3_stmt* compiled = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &compiled,
                           nullptr) != SQLITE_OK) {
      return std::unexpected(last_error());
    }
    kept = statements_.emplace(sql, compiled).first;
  }
  int position = 0;
  for (const Value& value : values) {
    if (bind(kept->second.get(), ++position, value) != SQLITE_OK) {
      return std::unexpected(last_error());
    }
  }
  return Rows(*this, kept->second.get());
}

Result<std::int64_t> Database::run(std::string_view sql, Values values) {
  Rows rows = TRY(query(sql, values));
  while (TRY(rows.next())) {
  }
  return sqlite3_changes64(connection_.get());
}

Result<std::optional<std::int64_t>> Database::integer(std::string_view sql, Values values) {
  Rows rows = TRY(query(sql, values));
  const bool found = TRY(rows.next());
  if (!found || sqlite3_column_type(rows.statement_.get(), 0) == SQLITE_NULL) return std::nullopt;
  return rows.integer(0);
}

Result<void> Database::use_write_ahead_log() {
  // This is the one step at which SQLite does not wait for another process by itself.
  constexpr int kPauseMs = 10;
  for (int waited = 0;; waited += kPauseMs) {
    Result<void> done = execute("PRAGMA journal_mode = WAL");
    if (done || sqlite3_errcode(connection_.get()) != SQLITE_BUSY || waited >= kPatienceMs) {
      return done;
    }
    sqlite3_sleep(kPauseMs);
  }
}

Result<Transaction> Transaction::reading(Database& database) {
  TRY(database.execute("BEGIN"));
  return Transaction(database);
}

Result<Transaction> Transaction::writing(Database& database) {
  TRY(database.execute("BEGIN IMMEDIATE"));
  return Transaction(database);
}

Result<void> Transaction::commit() {
  TRY(database_->execute("COMMIT"));
  std::ignore = database_.release();
  return {};
}

// It fails only where SQLite has rolled back already, as it does on a full disk.
void Transaction::RollBack::operator()(Database* database) const {
  std::ignore = database->execute("ROLLBACK");
}

}  // namespace gputally::sql
