#pragma once

#include <memory>
#include <string>

#include "io/sql/postgres_library.h"
#include "io/sql/postgres_statement.h"

namespace gputally::sql::postgres {

using Link = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

// One connection to a server. A few that are no longer used stay open for the next open() of their
// URL, so nothing may be set that outlasts a transaction.
class Session {
 public:
  static Result<Session> open(const std::string& url);
  Session(Session&&) = default;
  Session& operator=(Session&&) = delete;
  ~Session();

  // Each is one round trip. The rows of a Statement come in the binary format.
  Result<Reply> send(const std::string& script);
  Result<Reply> send(const Statement& statement);

  [[nodiscard]] const Library& library() const { return *pq_; }
  [[nodiscard]] bool transaction_has_failed() const;
  [[nodiscard]] const Error& last_error() const { return last_error_; }

 private:
  Session(const Library& pq, std::string url, Link link)
      : pq_(&pq), url_(std::move(url)), link_(std::move(link)) {}

  Result<Reply> checked(PGresult* result);

  const Library* pq_;
  std::string url_;
  Link link_;
  Error last_error_;
};

}  // namespace gputally::sql::postgres
