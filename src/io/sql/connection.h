#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/sql/values.h"

// What differs between SQLite and PostgreSQL. database.h describes each function.
namespace gputally::sql {

class Cursor : public Row {
 public:
  virtual Result<bool> next() = 0;
};

class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  virtual Result<void> execute(const std::string& script) = 0;
  // With a size, the rows are fetched a part at a time.
  virtual Result<std::unique_ptr<Cursor>> query(std::string_view sql, std::span<const Value> values,
                                                std::optional<RowSize> size) = 0;
  virtual Result<std::int64_t> run(std::string_view sql, std::span<const Value> values) = 0;
  virtual Result<void> query_each(std::string_view sql, const Batch& batch,
                                  const RowSink& sink) = 0;
  virtual Result<void> insert_each(std::string_view sql, const Batch& batch) = 0;

  virtual Result<void> begin_reading() = 0;
  virtual Result<void> begin_writing() = 0;
  virtual Result<void> commit() = 0;

  virtual Result<void> use_write_ahead_log() = 0;
  [[nodiscard]] virtual Error last_error() const = 0;
};

// How long a writer waits its turn: enough for another to prune or store its largest slice.
inline constexpr int kPatienceMs = 120'000;
inline constexpr const char* kPatienceHint =
    "Another process has been writing to it for two minutes. Try again when it is done.";
inline constexpr const char* kFullDiskHint =
    "The disk may be full. What was stored before is intact: make room and run this again.";

Result<std::unique_ptr<Connection>> open_sqlite(const std::string& path, bool create);
Result<std::unique_ptr<Connection>> open_postgres(const std::string& url);

}  // namespace gputally::sql
