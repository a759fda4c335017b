#include <fmt/core.h>

#include <cstdlib>
#include <tuple>

#include "io/sql/connection.h"
#include "io/sql/postgres_session.h"

namespace gputally::sql {
namespace {

using postgres::Reply;
using postgres::Session;

// Compiling a query takes longer than any of ours runs.
constexpr const char* kBeginReading =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off";

// Writers take turns, as in SQLite, by a lock whose number spells "GPUT". READ COMMITTED lets each
// see what the one before it wrote. One whose machine has vanished loses the lock before the next
// gives up waiting.
constexpr const char* kBeginWriting = R"(
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL jit = off;
SET LOCAL lock_timeout = {};
SET LOCAL idle_in_transaction_session_timeout = {};
SELECT set_config('synchronous_commit', 'on', true)
  WHERE current_setting('synchronous_commit') = 'off';
SELECT pg_advisory_xact_lock(1196447060))";

class PostgresCursor final : public Cursor {
 public:
  // The rows of one reply.
  PostgresCursor(Session& session, Reply reply)
      : session_(session), pq_(session.library()), reply_(std::move(reply)) {}

  // Those of a cursor on the server, which lets other statements run between two fetches.
  PostgresCursor(Session& session, std::string_view name, int rows_at_once)
      : PostgresCursor(session, Reply(nullptr, nullptr)) {
    fetch_.sql = fmt::format("FETCH {} FROM {}", rows_at_once, name);
    rows_at_once_ = rows_at_once;
  }

  Result<bool> next() override {
    if (reply_ && ++row_ < pq_.rows(reply_.get())) return true;
    if (reply_ && (rows_at_once_ == 0 || pq_.rows(reply_.get()) < rows_at_once_)) return false;
    reply_.reset();
    reply_ = TRY(session_.send(fetch_));
    row_ = 0;
    return pq_.rows(reply_.get()) > 0;
  }

  [[nodiscard]] bool is_null(int column) const override {
    return pq_.is_null(reply_.get(), row_, column) != 0;
  }

  [[nodiscard]] std::int64_t integer(int column) const override {
    return postgres::integer_in(bytes(column));
  }

  [[nodiscard]] std::string_view bytes(int column) const override {
    return {pq_.value(reply_.get(), row_, column),
            static_cast<std::size_t>(pq_.length(reply_.get(), row_, column))};
  }

  [[nodiscard]] int last_column() const { return pq_.columns(reply_.get()) - 1; }

 private:
  Session& session_;
  const postgres::Library& pq_;
  Reply reply_;
  int row_ = -1;
  postgres::Statement fetch_;
  int rows_at_once_ = 0;
};

class Postgres final : public Connection {
 public:
  explicit Postgres(Session session) : session_(std::move(session)) {}

  Result<void> execute(const std::string& script) override {
    TRY(session_.send(script));
    return {};
  }

  Result<std::unique_ptr<Cursor>> query(std::string_view sql, std::span<const Value> values,
                                        std::optional<RowSize> size) override {
    postgres::Statement statement = postgres::statement_of(sql, values);
    if (!size) return std::make_unique<PostgresCursor>(session_, TRY(session_.send(statement)));
    // The end of the transaction closes it.
    const std::string name = fmt::format("scan{}", ++scans_);
    statement.sql = fmt::format("DECLARE {} NO SCROLL CURSOR FOR {}", name, statement.sql);
    TRY(session_.send(statement));
    return std::make_unique<PostgresCursor>(session_, name, size == RowSize::small ? 2048 : 16);
  }

  Result<std::int64_t> run(std::string_view sql, std::span<const Value> values) override {
    const Reply reply = TRY(session_.send(postgres::statement_of(sql, values)));
    return std::strtoll(session_.library().rows_changed(reply.get()), nullptr, 10);
  }

  Result<void> query_each(std::string_view sql, const Batch& batch, const RowSink& sink) override {
    std::size_t done = 0;
    for (const std::span<const Tuple> part : postgres::parts_of(batch)) {
      PostgresCursor row(session_, TRY(session_.send(postgres::query_of_each(sql, part))));
      while (TRY(row.next())) {
        TRY(sink(done + row.integer(row.last_column()) - 1, row));
      }
      done += part.size();
    }
    return {};
  }

  Result<void> insert_each(std::string_view sql, const Batch& batch) override {
    for (const std::span<const Tuple> part : postgres::parts_of(batch)) {
      TRY(session_.send(postgres::insert_of_each(sql, part)));
    }
    return {};
  }

  Result<void> begin_reading() override { return begin(kBeginReading); }

  Result<void> begin_writing() override {
    return begin(fmt::format(kBeginWriting, kPatienceMs, kPatienceMs * 3 / 4));
  }

  Result<void> commit() override {
    // PostgreSQL would roll back, and call that a success.
    if (session_.transaction_has_failed()) return std::unexpected(last_error());
    return execute("COMMIT");
  }

  Result<void> use_write_ahead_log() override { return {}; }

  [[nodiscard]] Error last_error() const override { return session_.last_error(); }

 private:
  Result<void> begin(const std::string& script) {
    Result<void> begun = execute(script);
    if (!begun && session_.transaction_has_failed()) std::ignore = execute("ROLLBACK");
    return begun;
  }

  Session session_;
  std::size_t scans_ = 0;
};

}  // namespace

Result<std::unique_ptr<Connection>> open_postgres(const std::string& url) {
  return std::make_unique<Postgres>(TRY(Session::open(url)));
}

}  // namespace gputally::sql
