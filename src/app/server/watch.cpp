#include "app/server/watch.h"

#include <algorithm>
#include <condition_variable>

#include "account/ledger/schema.h"
#include "app/terminal/messages.h"
#include "base/config/document.h"
#include "base/core/spelling.h"

namespace gputally::server {
namespace {

using Texts = std::vector<std::string>;

constexpr Duration kFilePoll{400};
constexpr Duration kLedgerPoll{200};
constexpr Duration kLongestSilence = 5 * kSecond;

Result<Texts> read_all(const std::vector<std::string>& paths) {
  Texts texts;
  for (const std::string& path : paths) {
    Result<std::string> text = config::read_file(path);
    if (!text) return bad_input(text.error().message, "Check the path.");
    texts.push_back(*std::move(text));
  }
  return texts;
}

Result<void> apply_config(const Texts& texts, const Options& options, Settings& settings) {
  settings.config_text = texts.empty() ? options.built_in_config : texts[0];
  settings.calendar = TRY(options.pricing.configured_by(settings.config_text)).tariff.calendar;
  return {};
}

Result<void> apply_tokens(const Texts& texts, const Options& options, Settings& settings) {
  settings.grants = TRY(texts.empty() ? listener::parse_grants(options.tokens, "GPUTALLY_TOKENS")
                                      : listener::parse_grants(texts[0], options.tokens_file));
  return {};
}

Result<void> apply_tls(const Texts& texts, const Options& options, Settings& settings) {
  const auto tls = listener::make_tls(texts[0], texts[1]);
  if (!tls) return std::unexpected(tls.error().at(options.tls_cert + " and " + options.tls_key));
  settings.tls = *tls;
  return {};
}

std::vector<std::string> path_if_any(const std::string& path) {
  return path.empty() ? std::vector<std::string>() : std::vector{path};
}

// It changes when another connection commits: in PostgreSQL, to any database of that server.
Result<std::int64_t> revision_of(const std::string& path, std::optional<sql::Database>& kept) {
  if (!kept) kept = TRY(ledger::open_ledger(path, ledger::Access::existing));
  const char* query = kept->is_postgres()
                          ? "SELECT hashtextextended(txid_current_snapshot()::text, 0)"
                          : "PRAGMA data_version";
  return TRY(kept->integer(query)).value_or(0);
}

}  // namespace

Watch::Watch(const Options& options) : options_(options) {
  groups_.push_back({path_if_any(options.pricing.config), apply_config});
  if (options.has_tokens()) groups_.push_back({path_if_any(options.tokens_file), apply_tokens});
  if (!options.tls_cert.empty())
    groups_.push_back({{options.tls_cert, options.tls_key}, apply_tls});
}

Result<void> Watch::load() {
  auto settings = std::make_shared<Settings>();
  for (Group& group : groups_) {
    group.seen = group.tried = TRY(read_all(group.paths));
    TRY(group.apply(group.tried, options_, *settings));
  }
  settings_ = std::move(settings);
  return {};
}

// Contents are compared, since a mounted ConfigMap changes by a link and keeps no useful time.
void Watch::look_at(Group& group) {
  Result<Texts> read = read_all(group.paths);
  const Texts texts = read.value_or(Texts());
  // A file that is being written is empty at first, and an empty config is a valid one.
  const bool settled = std::exchange(group.seen, texts) == texts;
  if (!settled || std::exchange(group.tried, texts) == texts) return;

  Settings next = *settings();
  const Result<void> applied =
      read ? group.apply(texts, options_, next) : std::unexpected(read.error());
  group.bad = !applied;
  if (applied) {
    cli::print_note("Reloaded " + list_names(group.paths) + ".");
  } else {
    next = *settings();
    cli::print_error(applied.error());
    cli::print_warning("What " + list_names(group.paths) + " said before stays in force.");
  }
  next.ignores_an_edit = std::ranges::any_of(groups_, &Group::bad);
  {
    const std::scoped_lock lock(mutex_);
    settings_ = std::make_shared<const Settings>(std::move(next));
  }
  note_change();
}

void Watch::follow_files(const std::stop_token& stop) {
  while (sleep_for(kFilePoll, stop)) {
    for (Group& group : groups_) {
      look_at(group);
    }
  }
}

// Other collectors and servers write to it too.
void Watch::follow_ledger(const std::stop_token& stop) {
  std::optional<sql::Database> database;
  std::optional<std::int64_t> last;
  bool failing = false;
  do {
    const Result<std::int64_t> revision = revision_of(options_.ledger, database);
    if (revision) {
      ledger_answered_ = Clock::now();
      if (std::exchange(last, *revision) != *revision) note_change();
      if (failing) cli::print_note("The ledger answers again.");
    } else {
      database.reset();
      last.reset();
      if (!failing) cli::print_error(revision.error());
    }
    failing = !revision;
  } while (sleep_for(failing ? kSecond : kLedgerPoll, stop));
}

std::shared_ptr<const Settings> Watch::settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

bool Watch::ledger_answers() const {
  return Clock::now() - ledger_answered_.load() < kLongestSilence;
}

bool sleep_for(Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace gputally::server
