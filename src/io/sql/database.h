#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/core/error.h"

struct sqlite3;
struct sqlite3_stmt;

// SQLite, for one thread at a time. Every error names the file.
namespace gputally::sql {

struct Blob {
  std::string_view bytes;
};

using Value = std::variant<std::int64_t, std::string_view, Blob>;
using Values = std::initializer_list<Value>;

class Database;

// The rows of one query. The same SQL cannot be run again while they live.
class Rows {
 public:
  // Moves to the next row, if there is one.
  Result<bool> next();
  [[nodiscard]] std::int64_t integer(int column) const;
  // Text or a blob, valid until the next row.
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::string text(int column) const { return std::string(bytes(column)); }

 private:
  friend class Database;
  struct Reset {
    void operator()(sqlite3_stmt* statement) const;
  };
  Rows(const Database& database, sqlite3_stmt* statement)
      : database_(&database), statement_(statement) {}

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, Reset> statement_;
};

class Database {
 public:
  enum class IfMissing : std::uint8_t { fail, create };
  static Result<Database> open(const std::string& path, IfMissing if_missing);

  [[nodiscard]] const std::string& path() const { return path_; }

  // Any number of statements without parameters.
  Result<void> execute(const std::string& script);
  // The SQL is compiled once and kept, so it must be a constant; users' text goes in `values`.
  Result<Rows> query(std::string_view sql, Values values = {});
  // Returns how many rows it changed.
  Result<std::int64_t> run(std::string_view sql, Values values = {});
  // The first column of the first row, unless there is none or it is NULL.
  Result<std::optional<std::int64_t>> integer(std::string_view sql, Values values = {});

  // Lets readers work beside a writer. The setting stays with the file.
  Result<void> use_write_ahead_log();

  [[nodiscard]] Error last_error() const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  Database(std::string path, sqlite3* connection)
      : path_(std::move(path)), connection_(connection) {}

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

// Rolls back unless it is committed.
class Transaction {
 public:
  // Sees the database as it is now, whatever is written meanwhile.
  static Result<Transaction> reading(Database& database);
  // Waits its turn behind another writer.
  static Result<Transaction> writing(Database& database);

  Result<void> commit();

 private:
  struct RollBack {
    void operator()(Database* database) const;
  };
  explicit Transaction(Database& database) : database_(&database) {}

  std::unique_ptr<Database, RollBack> database_;
};

}  // namespace gputally::sql
