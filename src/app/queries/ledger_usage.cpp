#include "app/queries/ledger_usage.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "account/ledger/reader.h"
#include "account/ledger/schema.h"
#include "account/ledger/writer.h"
#include "app/queries/doctor_checks.h"
#include "base/core/calendar.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

Result<std::string> describe_extent(sql::Database& database) {
  const auto first = TRY(database.integer("SELECT min(start) FROM hours"));
  const auto last = TRY(database.integer("SELECT max(start) FROM hours"));
  if (!first || !last) return "It holds no hours yet: run `gputally collect`.";
  return fmt::format(
      "Those hours were never collected{}. The ledger holds hours from {} to {}: choose a window "
      "there with --start and --end or --month, or run `gputally collect`.",
      TRY(ledger::progress_of(database, "")).pruned_before > kDistantPast ? ", or were pruned" : "",
      rfc3339(from_unix_ms(*first)), rfc3339(from_unix_ms(*last) + kHour));
}

std::string describe_missing(const Intervals& missing, std::string_view of_what) {
  const std::int64_t hours = total_length(missing) / kHour;
  return fmt::format(
      "{} of {} {} never collected, the first from {} to {}. That time is not billed. `gputally "
      "collect` adds it if the source still has it.",
      render::counted(hours, "hour"), of_what, hours == 1 ? "was" : "were",
      rfc3339(missing[0].start), rfc3339(missing[0].end));
}

class LedgerUsage : public UsageSource {
 public:
  LedgerUsage(SourceFacts facts, sql::Database database, std::string cluster, Instant now)
      : UsageSource(std::move(facts)),
        database_(std::move(database)),
        cluster_(std::move(cluster)),
        now_(now) {}

  [[nodiscard]] bool has_series() const override { return false; }

  [[nodiscard]] Result<void> read(const records::UsageRequest& request,
                                  const records::PeriodSink& sink,
                                  const Listeners& listeners) const override {
    std::vector<Interval> collected;
    const auto pass_on = [&](const records::Period& period) -> Result<void> {
      collected.push_back(period.interval);
      if (listeners.progress && collected.size() % 100 == 0) {
        TRY(listeners.progress(period.interval.start));
      }
      return sink(period);
    };
    TRY(ledger::read_usage(database_, request, cluster_, pass_on));

    if (collected.empty() || !listeners.notice) return {};
    const Interval past = request.window.clipped({kDistantPast, floor_to(now_, kHour)});
    const Intervals of_any = clipped(united(std::move(collected)), past);
    TRY(tell_of_missing(past, of_any, listeners));
    return cluster_.empty() ? tell_of_lagging_clusters(of_any, listeners) : Result<void>();
  }

 private:
  Result<void> tell_of_missing(Interval window, const Intervals& collected,
                               const Listeners& listeners) const {
    const Instant pruned = TRY(ledger::progress_of(database_, "")).pruned_before;
    const Intervals missing = without({window}, collected);
    if (!clipped(missing, {kDistantPast, pruned}).empty()) {
      listeners.notice(
          fmt::format("The hours before {} were pruned, and are not billed.", rfc3339(pruned)));
    }
    const Intervals never = clipped(missing, {pruned, kDistantFuture});
    if (!never.empty()) listeners.notice(describe_missing(never, "this window"));
    return {};
  }

  // An hour of any cluster makes the window count as covered, which would hide another's absence.
  Result<void> tell_of_lagging_clusters(const Intervals& collected,
                                        const Listeners& listeners) const {
    if (collected.empty() || TRY(database_.integer("SELECT count(*) FROM clusters")) < 2) return {};
    for (const ledger::Cluster& cluster : TRY(ledger::list_clusters(database_, kAllTime))) {
      if (cluster.hours.empty()) continue;
      // One that ended before the window, or began after it, is not missed.
      const Interval life{cluster.hours.front().start, cluster.hours.back().end};
      const Intervals missing = without(collected, cluster.hours);
      if (missing.empty() || clipped(collected, life).empty()) continue;
      listeners.notice(describe_missing(missing, "cluster " + cluster.name));
    }
    return {};
  }

  mutable sql::Database database_;
  std::string cluster_;
  Instant now_;
};

}  // namespace

Result<std::unique_ptr<UsageSource>> open_ledger(const std::string& path, std::string cluster,
                                                 Instant now) {
  sql::Database database = TRY(ledger::open_ledger(path, ledger::Access::existing));
  const Instant end = floor_to(now, kHour);
  SourceFacts facts{.description = database.path(),
                    .default_window = {end - 7 * kDay, end},
                    .when_empty = TRY(describe_extent(database))};

  std::set<std::string> names;
  for (const ledger::Cluster& one : TRY(ledger::list_clusters(database, {}))) {
    names.insert(one.name);
    facts.simulated |= one.simulated && (cluster.empty() || cluster == one.name);
  }
  if (!cluster.empty() && !names.empty() && !names.contains(cluster)) {
    return bad_input(fmt::format("{}: the ledger has no cluster \"{}\"", database.path(), cluster),
                     fmt::format("It has {}.", some_of(names)));
  }
  return std::make_unique<LedgerUsage>(std::move(facts), std::move(database), std::move(cluster),
                                       now);
}

}  // namespace gputally::queries
