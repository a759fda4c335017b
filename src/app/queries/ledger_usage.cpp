#include "app/queries/ledger_usage.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "account/ledger/reader.h"
#include "account/ledger/schema.h"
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
      "Those hours were never collected. The ledger's run from {} to {}: choose a window there, or "
      "run `gputally collect`.",
      rfc3339(from_unix_ms(*first)), rfc3339(from_unix_ms(*last) + kHour));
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

    const Interval past = request.window.clipped({kDistantPast, floor_to(now_, kHour)});
    const Intervals missing = without({past}, united(collected));
    if (collected.empty() || missing.empty() || !listeners.notice) return {};
    listeners.notice(fmt::format(
        "{} of this window were never collected, the first from {} to {}. They are not billed. "
        "`gputally collect` adds them if the source still has them.",
        render::counted(total_length(missing) / kHour, "hour"), rfc3339(missing[0].start),
        rfc3339(missing[0].end)));
    return {};
  }

 private:
  mutable sql::Database database_;
  std::string cluster_;
  Instant now_;
};

}  // namespace

Result<std::unique_ptr<UsageSource>> open_ledger(const std::string& path, std::string cluster,
                                                 Instant now) {
  sql::Database database = TRY(ledger::open_ledger(path, ledger::Access::existing));
  const Instant end = floor_to(now, kHour);
  SourceFacts facts{.description = path,
                    .default_window = {end - 7 * kDay, end},
                    .when_empty = TRY(describe_extent(database))};

  std::set<std::string> names;
  for (const ledger::Cluster& one : TRY(ledger::list_clusters(database, {}))) {
    names.insert(one.name);
    facts.simulated |= one.simulated && (cluster.empty() || cluster == one.name);
  }
  if (!cluster.empty() && !names.empty() && !names.contains(cluster)) {
    return bad_input(fmt::format("{}: the ledger has no cluster \"{}\"", path, cluster),
                     fmt::format("It has {}.", some_of(names)));
  }
  return std::make_unique<LedgerUsage>(std::move(facts), std::move(database), std::move(cluster),
                                       now);
}

}  // namespace gputally::queries
