#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "io/sql/connection.h"

namespace gputally::sql {
namespace {

int bind_value(sqlite3_stmt* statement, int position, const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  const std::string_view bytes = bytes_of(value);
  // SQLite takes a null pointer for NULL, which an empty value is not.
  const char* data = bytes.empty() ? "" : bytes.data();
  if (std::holds_alternative<Blob>(value)) {
    return sqlite3_bind_blob64(statement, position, data, bytes.size(), SQLITE_TRANSIENT);
  }
  return sqlite3_bind_text64(statement, position, data, bytes.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

std::string_view hint_for(int code) {
  switch (code) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return kFullDiskHint;
    case SQLITE_BUSY:
      return kPatienceHint;
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      return "Check the path, and that both the file and its folder may be written.";
    case SQLITE_NOTADB:
      return "Check the path: this is some other kind of file.";
    default:
      return "If the file is damaged, restore a backup.";
  }
}

class SqliteCursor final : public Cursor {
 public:
  SqliteCursor(const Connection& connection, sqlite3_stmt* statement)
      : connection_(connection), statement_(statement) {}
  ~SqliteCursor() override { sqlite3_reset(statement_); }

  Result<bool> next() override {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) return std::unexpected(connection_.last_error());
    return code == SQLITE_ROW;
  }

  [[nodiscard]] bool is_null(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }

  [[nodiscard]] std::int64_t integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }

  [[nodiscard]] std::string_view bytes(int column) const override {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  const Connection& connection_;
  sqlite3_stmt* statement_;
};

class Sqlite final : public Connection {
 public:
  Sqlite(std::string path, sqlite3* handle) : path_(std::move(path)), handle_(handle) {}

  Result<void> execute(const std::string& script) override {
    return checked(sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr));
  }

  Result<std::unique_ptr<Cursor>> query(std::string_view sql, std::span<const Value> values,
                                        std::optional<RowSize> /*size*/) override {
    sqlite3_stmt* statement = TRY(compiled(sql));
    TRY(bind_all(statement, values));
    return std::make_unique<SqliteCursor>(*this, statement);
  }

  Result<std::int64_t> run(std::string_view sql, std::span<const Value> values) override {
    const std::unique_ptr<Cursor> rows = TRY(query(sql, values, std::nullopt));
    while (TRY(rows->next())) {
    }
    return sqlite3_changes64(handle_.get());
  }

  Result<void> query_each(std::string_view sql, const Batch& batch, const RowSink& sink) override {
    if (batch.empty()) return {};
    sqlite3_stmt* statement = TRY(compiled(sql));
    std::vector<Value> values(batch.front().size());
    for (std::size_t index = 0; index < batch.size(); ++index) {
      std::ranges::transform(batch[index], values.begin(), view_of);
      TRY(bind_all(statement, values));
      SqliteCursor row(*this, statement);
      while (TRY(row.next())) {
        TRY(sink(index, row));
      }
    }
    return {};
  }

  Result<void> insert_each(std::string_view sql, const Batch& batch) override {
    return query_each(sql, batch, [](std::size_t, const Row&) { return Result<void>(); });
  }

  Result<void> begin_reading() override { return execute("BEGIN"); }

  // Some builds of SQLite do not wait for the disk at each commit unless they are told to.
  Result<void> begin_writing() override {
    return execute("PRAGMA synchronous = FULL; BEGIN IMMEDIATE");
  }

  Result<void> commit() override { return execute("COMMIT"); }

  Result<void> use_write_ahead_log() override {
    // This is the one step at which SQLite does not wait for another process by itself.
    constexpr int kPauseMs = 10;
    for (int waited = 0;; waited += kPauseMs) {
      Result<void> done = execute("PRAGMA journal_mode = WAL");
      if (done || sqlite3_errcode(handle_.get()) != SQLITE_BUSY || waited >= kPatienceMs) {
        return done;
      }
      sqlite3_sleep(kPauseMs);
    }
  }

  [[nodiscard]] Error last_error() const override {
    const int code = sqlite3_errcode(handle_.get());
    std::string message = fmt::format("{}: {}", path_, sqlite3_errmsg(handle_.get()));
    const int cause = sqlite3_system_errno(handle_.get());
    if (cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
      message += fmt::format(" ({})", std::strerror(cause));
    }
    const bool users_fault = code == SQLITE_NOTADB || code == SQLITE_CANTOPEN;
    return {users_fault ? Error::Kind::bad_input : Error::Kind::failed, std::move(message),
            std::string(hint_for(code))};
  }

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  [[nodiscard]] Result<void> checked(int code) const {
    if (code != SQLITE_OK) return std::unexpected(last_error());
    return {};
  }

  Result<sqlite3_stmt*> compiled(std::string_view sql) {
    if (const auto kept = statements_.find(sql); kept != statements_.end()) {
      return kept->second.get();
    }
    sqlite3_stmt* statement = nullptr;
    TRY(checked(sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()),
                                   &statement, nullptr)));
    statements_.emplace(sql, statement);
    return statement;
  }

  Result<void> bind_all(sqlite3_stmt* statement, std::span<const Value> values) const {
    int position = 0;
    for (const Value& value : values) {
      TRY(checked(bind_value(statement, ++position, value)));
    }
    return {};
  }

  std::string path_;
  std::unique_ptr<sqlite3, Close> handle_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

}  // namespace

Result<std::unique_ptr<Connection>> open_sqlite(const std::string& path, bool create) {
  // Readers ask for write access too: the last one out folds the log back into the one file.
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  if (create) flags |= SQLITE_OPEN_CREATE;
  // Names such as ":memory:" and "file:..." must stay the names of files.
  const std::string file = path.starts_with('/') ? path : "./" + path;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &handle, flags, nullptr);
  auto connection = std::make_unique<Sqlite>(path, handle);
  if (code != SQLITE_OK) return std::unexpected(connection->last_error());
  sqlite3_busy_timeout(handle, kPatienceMs);
  return connection;
}

}  // namespace gputally::sql
