#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "app/plan/pools.h"
#include "app/queries/figures_words.h"
#include "app/queries/report.h"

namespace gputally::plan {
namespace {

using records::Kind;

bool matches_any(const std::vector<std::string>& globs, const std::string& name) {
  return std::ranges::any_of(
      globs, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

// A job needs whole cards, so any part of one takes it. What was not seen is not free.
bool takes_card(const records::Line& line, const HistoryRequest& request) {
  if (!line.mig_profile.empty()) return true;
  if (!line.pod) return line.kind == Kind::unattributed || line.kind == Kind::unknown;
  const std::string& name_space = line.pod->name_space;
  return (request.keep_for.empty() || matches_any(request.keep_for, name_space)) &&
         !matches_any(request.batch, name_space);
}

using CardTimes = std::map<std::pair<std::string, records::Card>, std::vector<Interval>>;

int most_at_once(const CardTimes& cards) {
  std::vector<std::pair<Instant, int>> changes;
  for (const auto& [card, times] : cards) {
    for (const Interval interval : united(times)) {
      changes.emplace_back(interval.start, 1);
      changes.emplace_back(interval.end, -1);
    }
  }
  std::ranges::sort(changes);
  int level = 0;
  int most = 0;
  for (const auto& [time, change] : changes) {
    level += change;
    most = std::max(most, level);
  }
  return most;
}

struct Hours {
  std::map<Instant, int> cards;
  std::map<Instant, int> taken;
};

void add_period(std::map<std::string, Hours>& models, const records::Period& period,
                const HistoryRequest& request) {
  std::map<std::string, CardTimes> present;
  std::map<std::string, CardTimes> taken;
  for (const records::Record& record : period.records) {
    const records::Line& line = *record.line;
    const std::pair card(line.node->name, *line.card);
    for (const Interval seen : clipped(period.covered, record.interval)) {
      present[line.card->model][card].push_back(seen);
      if (takes_card(line, request)) taken[line.card->model][card].push_back(seen);
    }
  }
  // Each cluster has a period of its own.
  for (const auto& [model, cards] : present) {
    const Instant hour = floor_to(period.interval.start, kHour);
    models[model].cards[hour] += most_at_once(cards);
    models[model].taken[hour] += most_at_once(taken[model]);
  }
}

}  // namespace

planning::Pool pool_beside(const std::map<Instant, int>& held, Interval horizon,
                           const Calendar& calendar) {
  // From the most telling to the least: hour of the week, hour of the day, any hour.
  const auto slots_of = [&](Instant hour) {
    return std::array{calendar.format(hour, "%u %H"), calendar.format(hour, "%H"), std::string()};
  };
  std::map<std::string, int> peaks;
  for (const auto& [start, cards] : held) {
    for (const std::string& slot : slots_of(start)) {
      peaks[slot] = std::max(peaks[slot], cards);
    }
  }
  const auto expected = [&](Instant hour) {
    if (const auto seen = held.find(hour); seen != held.end()) return seen->second;
    const auto slots = slots_of(hour);
    return peaks[*std::ranges::find_if(slots,
                                       [&](const auto& one) { return peaks.contains(one); })];
  };

  planning::Pool pool{.at_least = peaks[std::string()]};
  Instant hour = floor_to(horizon.start, kHour);
  for (; hour < horizon.end; hour += kHour) {
    pool.taken.push_back({hour, expected(hour)});
  }
  pool.taken.push_back({hour, pool.at_least});
  return pool;
}

Result<Pools> pools_from_history(const queries::UsageSource& source, const HistoryRequest& request,
                                 const queries::Listeners& listeners) {
  std::map<std::string, Hours> models;
  const auto sink = [&](const records::Period& period) {
    add_period(models, period, request);
    return Result<void>();
  };
  TRY(source.read({.window = request.window}, sink, listeners));
  if (models.empty()) return std::unexpected(queries::nothing_in(source, request.window));

  Instant last_hour = kDistantPast;
  for (const auto& [model, hours] : models) {
    last_hour = std::max(last_hour, hours.cards.rbegin()->first);
  }
  Pools pools;
  for (const auto& [model, hours] : models) {
    const auto [last_seen, cards] = *hours.cards.rbegin();
    const bool has_left = last_seen < last_hour - kDay;
    if (has_left) continue;
    pools.push_back(pool_beside(hours.taken, request.horizon, request.calendar));
    pools.back().model = model;
    pools.back().gpus = cards;
  }
  // A pool without a model would pass for any that a job names.
  for (planning::Pool& pool : pools) {
    if (pool.model.empty() && pools.size() > 1) pool.model = "unknown model";
  }
  return pools;
}

Result<void> use_history(Planned& planned, const queries::UsageSource& source,
                         const HistoryRequest& request, const queries::Listeners& listeners) {
  planning::Problem& problem = planned.problem;
  const auto is_useless = [&](const planning::Pool& pool) {
    return std::ranges::none_of(problem.jobs, [&](const auto& job) { return suits(pool, job); });
  };
  Pools pools = TRY(pools_from_history(source, request, listeners));
  // If none is of use, they stay for the error to name them.
  if (!std::ranges::all_of(pools, is_useless)) std::erase_if(pools, is_useless);
  problem.pools = TRY(resized(std::move(pools), problem.pools));

  const queries::SourceFacts& facts = source.facts();
  planned.view.simulated = facts.simulated;
  planned.view.source += " and " + facts.description;
  planned.notes.insert(planned.notes.end(), facts.warnings.begin(), facts.warnings.end());
  planned.notes.push_back(fmt::format(
      "In each hour, others keep the most cards that they held at that hour from {} to {}.",
      queries::local_time(request.window.start, request.calendar),
      queries::local_time(request.window.end, request.calendar)));
  return {};
}

}  // namespace gputally::plan
