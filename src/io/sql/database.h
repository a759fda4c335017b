#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "io/sql/connection.h"

// An SQLite file or a PostgreSQL database. A Database is for one thread at a time, and any thread
// may open its own. Every error names the file or the URL.
//
// Parameters are written as in SQLite: ? or ?1. PostgreSQL is given numbers as BIGINT, and both
// text and blobs as BYTEA, since its TEXT refuses some bytes and sorts by the server's locale.
namespace gputally::sql {

// The rows of one query. The same SQL cannot be run again while they live.
class Rows {
 public:
  // Moves to the next row, if there is one.
  Result<bool> next() { return cursor_->next(); }
  [[nodiscard]] std::int64_t integer(int column) const { return cursor_->integer(column); }
  // Text or a blob, valid until the next row.
  [[nodiscard]] std::string_view bytes(int column) const { return cursor_->bytes(column); }
  [[nodiscard]] std::string text(int column) const { return cursor_->text(column); }

 private:
  friend class Database;
  explicit Rows(std::unique_ptr<Cursor> cursor) : cursor_(std::move(cursor)) {}

  std::unique_ptr<Cursor> cursor_;
};

class Database {
 public:
  // Only a file is ever created.
  enum class IfMissing : std::uint8_t { fail, create };
  // Takes the path of a file, or a postgresql:// URL.
  static Result<Database> open(const std::string& path, IfMissing if_missing);

  // For people to read, so a URL has lost its password and cannot be opened again.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_postgres() const { return is_postgres_; }

  // Any number of statements without parameters.
  Result<void> execute(const std::string& script);
  // The SQL may be compiled once and kept, so it must be a constant; users' text goes in `values`.
  Result<Rows> query(std::string_view sql, Values values = {});
  // The same for more rows than memory should hold. They last as long as the open Transaction.
  Result<Rows> scan(RowSize size, std::string_view sql, Values values = {});
  // Returns how many rows it changed.
  Result<std::int64_t> run(std::string_view sql, Values values = {});
  // The first column of the first row, unless there is none or it is NULL.
  Result<std::optional<std::int64_t>> integer(std::string_view sql, Values values = {});

  // These two run a statement for each tuple, without a round trip to a server for each.
  Result<void> query_each(std::string_view sql, const Batch& batch, const RowSink& sink);
  // Takes INSERT ... VALUES (?, ...) with only parameters in the list. No key may come twice.
  Result<void> insert_each(std::string_view sql, const Batch& batch);

  // Lets readers work beside a writer. The setting stays with the file; PostgreSQL needs none.
  Result<void> use_write_ahead_log();

  [[nodiscard]] Error last_error() const;

 private:
  friend class Transaction;
  Database(const std::string& path, std::unique_ptr<Connection> connection);

  std::string path_;
  bool is_postgres_;
  std::unique_ptr<Connection> connection_;
};

// Rolls back unless it is committed.
class Transaction {
 public:
  // Sees the database as it is now, whatever is written meanwhile.
  static Result<Transaction> reading(Database& database);
  // Waits its turn behind another writer, on any machine.
  static Result<Transaction> writing(Database& database);

  // What was written is on disk when this returns.
  Result<void> commit();

 private:
  struct RollBack {
    void operator()(Connection* connection) const;
  };
  explicit Transaction(Database& database) : connection_(database.connection_.get()) {}

  std::unique_ptr<Connection, RollBack> connection_;
};

}  // namespace gputally::sql
