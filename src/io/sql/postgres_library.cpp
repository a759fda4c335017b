#include "io/sql/postgres_library.h"

#include "base/core/shared_library.h"

namespace gputally::sql::postgres {
namespace {

Result<Library> load() {
  SharedLibrary library("libpq.so.5");
  Library pq;
  library.bind(pq.parse_options, "PQconninfoParse");
  library.bind(pq.free_options, "PQconninfoFree");
  library.bind(pq.connect, "PQconnectdbParams");
  library.bind(pq.finish, "PQfinish");
  library.bind(pq.status, "PQstatus");
  library.bind(pq.transaction_status, "PQtransactionStatus");
  library.bind(pq.error_message, "PQerrorMessage");
  library.bind(pq.set_notice_processor, "PQsetNoticeProcessor");
  library.bind(pq.execute, "PQexec");
  library.bind(pq.execute_with, "PQexecParams");
  library.bind(pq.clear, "PQclear");
  library.bind(pq.result_status, "PQresultStatus");
  library.bind(pq.error_field, "PQresultErrorField");
  library.bind(pq.rows_changed, "PQcmdTuples");
  library.bind(pq.rows, "PQntuples");
  library.bind(pq.columns, "PQnfields");
  library.bind(pq.is_null, "PQgetisnull");
  library.bind(pq.value, "PQgetvalue");
  library.bind(pq.length, "PQgetlength");
  if (library.fault().empty()) return pq;
  return failure("cannot load libpq: " + library.fault(),
                 "Install PostgreSQL's client library; on Debian the package is libpq5.");
}

}  // namespace

Result<const Library*> load_library() {
  static const Result<Library> pq = load();
  if (!pq) return std::unexpected(pq.error());
  return &*pq;
}

}  // namespace gputally::sql::postgres
