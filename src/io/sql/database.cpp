#include "io/sql/database.h"

#include <tuple>

#include "io/sql/location.h"

namespace gputally::sql {

Database::Database(const std::string& path, std::unique_ptr<Connection> connection)
    : path_(shown(path)), is_postgres_(is_postgres_url(path)), connection_(std::move(connection)) {}

Result<Database> Database::open(const std::string& path, IfMissing if_missing) {
  if (is_postgres_url(path)) return Database(path, TRY(open_postgres(path)));
  return Database(path, TRY(open_sqlite(path, if_missing == IfMissing::create)));
}

Error Database::last_error() const {
  return connection_->last_error();
}

Result<void> Database::execute(const std::string& script) {
  return connection_->execute(script);
}

Result<Rows> Database::query(std::string_view sql, Values values) {
  return Rows(TRY(connection_->query(sql, values, std::nullopt)));
}

Result<Rows> Database::scan(RowSize size, std::string_view sql, Values values) {
  return Rows(TRY(connection_->query(sql, values, size)));
}

Result<std::int64_t> Database::run(std::string_view sql, Values values) {
  return connection_->run(sql, values);
}

Result<std::optional<std::int64_t>> Database::integer(std::string_view sql, Values values) {
  Rows rows = TRY(query(sql, values));
  if (!TRY(rows.next()) || rows.cursor_->is_null(0)) return std::nullopt;
  return rows.integer(0);
}

Result<void> Database::query_each(std::string_view sql, const Batch& batch, const RowSink& sink) {
  return connection_->query_each(sql, batch, sink);
}

Result<void> Database::insert_each(std::string_view sql, const Batch& batch) {
  return connection_->insert_each(sql, batch);
}

Result<void> Database::use_write_ahead_log() {
  return connection_->use_write_ahead_log();
}

Result<Transaction> Transaction::reading(Database& database) {
  TRY(database.connection_->begin_reading());
  return Transaction(database);
}

Result<Transaction> Transaction::writing(Database& database) {
  TRY(database.connection_->begin_writing());
  return Transaction(database);
}

Result<void> Transaction::commit() {
  TRY(connection_->commit());
  std::ignore = connection_.release();
  return {};
}

// It fails only where the transaction is over already, as on a full disk or a lost connection.
void Transaction::RollBack::operator()(Connection* connection) const {
  std::ignore = connection->execute("ROLLBACK");
}

}  // namespace gputally::sql
