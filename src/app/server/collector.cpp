#include "app/server/collector.h"

#include "account/ledger/schema.h"
#include "app/queries/collect.h"
#include "app/terminal/messages.h"

namespace gputally::server {
namespace {

constexpr Duration kSoonestRetry = 30 * kSecond;

// The source is opened anew each round, so that a token that changes is read again.
Result<void> collect_once(const Options& options, const Calendar& calendar, bool caught_up) try {
  queries::CollectRequest request{.only_recent = caught_up,
                                  .now = floor_to(current_time(), kSecond)};
  const auto source = TRY(options.source.open(request.now, calendar));
  if (!options.backfill.empty()) {
    request.window =
        TRY(queries::resolve_window({.last = options.backfill}, calendar, source->facts()));
  }
  sql::Database ledger = TRY(ledger::open_ledger(options.ledger, ledger::Access::collect));
  const queries::Collected collected =
      TRY(queries::collect(*source, ledger, request, {.notice = cli::print_warning}));
  if (collected.hours.empty() && !caught_up) {
    cli::print_warning(source->facts().description + " has no GPU metrics to collect. " +
                       source->facts().when_empty);
  }
  return {};
} catch (const std::exception& error) {
  return failure(std::string("internal error: ") + error.what(), "Please report this as a bug.");
}

}  // namespace

void keep_collecting(const Options& options, Watch& watch, Counters& counters,
                     const std::stop_token& stop) {
  bool caught_up = false;
  for (Duration pause{}; sleep_for(pause, stop);) {
    const Result<void> round = collect_once(options, watch.settings()->calendar, caught_up);
    if (!round) cli::print_error(round.error());
    caught_up = caught_up || round.has_value();
    counters.count_collection(round.has_value());
    watch.note_change();
    pause = round ? options.every : std::min(options.every, kSoonestRetry);
  }
}

}  // namespace gputally::server
