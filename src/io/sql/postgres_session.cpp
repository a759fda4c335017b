#include "io/sql/postgres_session.h"

#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/core/text.h"
#include "io/sql/connection.h"
#include "io/sql/location.h"

namespace gputally::sql::postgres {
namespace {

constexpr int kBinary = 1;

// A new connection costs a process on the server and several round trips, which is more than many
// requests do.
class IdleLinks {
 public:
  // Never destroyed, since a thread may still come here while the program ends.
  static IdleLinks& all() {
    static auto* const links = new IdleLinks;
    return *links;
  }

  // Null if there is none.
  Link take(const std::string& url) {
    const std::scoped_lock lock(mutex_);
    auto found = links_.extract(url);
    return found ? std::move(found.mapped()) : Link(nullptr, nullptr);
  }

  void keep(const std::string& url, Link link) {
    // Registered only now, so that they are closed before TLS is shut down.
    [[maybe_unused]] static const int registered = std::atexit([] { all().close(); });
    const std::scoped_lock lock(mutex_);
    if (links_.size() < kMost) links_.emplace(url, std::move(link));
  }

 private:
  static constexpr std::size_t kMost = 8;

  void close() {
    const std::scoped_lock lock(mutex_);
    links_.clear();
  }

  std::mutex mutex_;
  std::multimap<std::string, Link> links_;
};

// libpq puts its cause on the first line, and guesses on the rest.
std::string_view first_line(std::string_view message) {
  return trimmed(message.substr(0, message.find('\n')));
}

// What libpq says of a bad URL is not passed on, as it quotes it.
Result<void> check_url(const Library& pq, const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      pq.parse_options(url.c_str(), nullptr), pq.free_options);
  if (options && public_part(url)) return {};
  return bad_input(
      "the PostgreSQL URL cannot be read, and is not shown as it may hold a password",
      "Write postgresql://USER@HOST:PORT/DATABASE, with only libpq's parameters after it. In a "
      "password write @ as %40, / as %2F, & as %26 and % as %25, or set PGPASSWORD instead.");
}

Result<Link> connect_to(const Library& pq, const std::string& url) {
  TRY(check_url(pq, url));
  std::vector<const char*> names;
  std::vector<const char*> values;
  const auto set = [&](const char* name, const char* value) {
    names.push_back(name);
    values.push_back(value);
  };
  set("fallback_application_name", "gputally");
  if (std::getenv("PGCONNECT_TIMEOUT") == nullptr) set("connect_timeout", "10");
  // A server that vanishes is given up after a minute, where the kernel would wait for hours.
  set("keepalives_idle", "30");
  set("keepalives_interval", "10");
  set("tcp_user_timeout", "60000");
  // It comes last, so that its parameters replace these.
  set("dbname", url.c_str());
  set(nullptr, nullptr);

  Link link(pq.connect(names.data(), values.data(), /*expand_dbname=*/1), pq.finish);
  if (pq.status(link.get()) != CONNECTION_OK) {
    return failure(fmt::format("{}: {}", shown(url), first_line(pq.error_message(link.get()))),
                   "Check the URL and the password, and that the server is up and has that "
                   "database. PGPASSWORD or PGPASSFILE can give the password.");
  }
  pq.set_notice_processor(link.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  return link;
}

std::string_view hint_for(std::string_view sql_state) {
  const std::map<std::string_view, std::string_view> hints = {
      {"25006", "This server or role is read-only. Give the URL of the primary."},
      {"3F000", "Create the schema that the search_path names."},
      {"42501", "Use a role that owns the tables' schema, or grant this one what it lacks."},
      {"53100", kFullDiskHint},
      {"55P03", kPatienceHint},
  };
  const auto hint = hints.find(sql_state);
  return hint != hints.end() ? hint->second : "The server's log may say more.";
}

}  // namespace

Result<Session> Session::open(const std::string& url) {
  const Library& pq = *TRY(load_library());
  while (Link idle = IdleLinks::all().take(url)) {
    Session session(pq, url, std::move(idle));
    // The server may have been restarted, or replaced by another, meanwhile.
    if (session.send("")) return session;
  }
  return Session(pq, url, TRY(connect_to(pq, url)));
}

// One that met an error is not kept: its server may have become a standby.
Session::~Session() {
  const bool sound = link_ && last_error_.message.empty();
  if (sound && pq_->transaction_status(link_.get()) == PQTRANS_IDLE) {
    IdleLinks::all().keep(url_, std::move(link_));
  }
}

Result<Reply> Session::send(const std::string& script) {
  return checked(pq_->execute(link_.get(), script.c_str()));
}

Result<Reply> Session::send(const Statement& statement) {
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& value : statement.values) {
    values.push_back(value.data());
    lengths.push_back(static_cast<int>(value.size()));
  }
  const std::vector<int> formats(values.size(), kBinary);
  return checked(pq_->execute_with(link_.get(), statement.sql.c_str(),
                                   static_cast<int>(values.size()), statement.types.data(),
                                   values.data(), lengths.data(), formats.data(), kBinary));
}

bool Session::transaction_has_failed() const {
  return pq_->transaction_status(link_.get()) == PQTRANS_INERROR;
}

Result<Reply> Session::checked(PGresult* result) {
  Reply reply(result, pq_->clear);
  const ExecStatusType status = pq_->result_status(result);
  if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK || status == PGRES_EMPTY_QUERY) {
    return reply;
  }
  const char* from_server = pq_->error_field(result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string_view cause =
      first_line(from_server != nullptr ? from_server : pq_->error_message(link_.get()));
  const char* state = pq_->error_field(result, PG_DIAG_SQLSTATE);
  const bool lost = pq_->status(link_.get()) != CONNECTION_OK;
  // A server that is shutting down warns of it, and may not have closed the connection yet.
  if (lost || (state != nullptr && std::string_view(state).starts_with("57P"))) {
    last_error_ = {.message = fmt::format("{}: the connection was lost: {}", shown(url_), cause),
                   .hint = "Nothing was stored in part. Run this again when the server is back."};
    return std::unexpected(last_error_);
  }
  last_error_ = {.message = fmt::format("{}: {}", shown(url_), cause),
                 .hint = std::string(hint_for(state != nullptr ? state : ""))};
  return std::unexpected(last_error_);
}

}  // namespace gputally::sql::postgres
