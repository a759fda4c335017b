#include "optimise/planning/pressure.h"

#include <set>
#include <utility>

namespace gputally::planning {
namespace {

// So that looking forward from a time looks back from it.
Balance mirrored(Balance balance) {
  for (Load& load : balance.loads) {
    load.window = {-load.window.end, -load.window.start};
  }
  Steps free{{-kNever, balance.free.back().gpus}};
  for (std::size_t step = balance.free.size() - 1; step > 0; --step) {
    free.push_back({-balance.free[step].from, balance.free[step - 1].gpus});
  }
  return {std::move(balance.loads), std::move(free)};
}

Stretch tightest_from(const Balance& balance, Time from) {
  struct Change {
    Time time;
    int needed;
    int free;
  };
  std::vector<Change> changes;
  changes.reserve(2 * balance.loads.size() + balance.free.size());
  for (const Load& load : balance.loads) {
    const Span forced = load.forced_after(from);
    if (forced.empty()) continue;
    changes.push_back({forced.start, load.gpus, 0});
    changes.push_back({forced.end, -load.gpus, 0});
  }
  int level = 0;
  for (const Step& step : balance.free) {
    changes.push_back({std::max(step.from, from), 0, step.gpus - level});
    level = step.gpus;
  }
  std::ranges::sort(changes, {}, &Change::time);

  Stretch tightest{.span = {from, from}};
  Stretch grown = tightest;
  std::int64_t needed = 0;
  std::int64_t free = 0;
  for (const Change& change : changes) {
    const Time length = change.time - std::exchange(grown.span.end, change.time);
    grown.needed += Work{needed} * length;
    grown.available += Work{free} * length;
    if (length > 0 && needed > 0 && grown.tighter_than(tightest)) tightest = grown;
    needed += change.needed;
    free += change.free;
  }
  return tightest;
}

// When the cores leave the least room.
Time peak_of_cores(const Balance& balance) {
  Steps changes;
  for (const Load& load : balance.loads) {
    const Span core{load.window.end - load.runtime, load.window.start + load.runtime};
    if (core.empty() || load.interruptible) continue;
    changes.push_back({core.start, load.gpus});
    changes.push_back({core.end, -load.gpus});
  }
  int level = 0;
  for (const Step& step : balance.free) {
    changes.push_back({step.from, level - step.gpus});
    level = step.gpus;
  }
  return std::ranges::max(accumulated(std::move(changes)), {}, &Step::gpus).from;
}

// The times at which to let an interval start: all that matter, or an even sample of them.
std::vector<Time> seeds_of(const Balance& balance, Effort effort) {
  std::vector<Time> times;
  for (const Load& load : balance.loads) {
    times.push_back(load.window.start);
    times.push_back(load.window.end - load.runtime);
  }
  const Time first = std::ranges::min(times);
  for (const Step& step : balance.free) {
    if (step.from > first) times.push_back(step.from);
  }
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());

  const auto affordable = static_cast<std::size_t>(effort) / (times.size() + balance.loads.size());
  const std::size_t count = std::min(times.size(), std::max<std::size_t>(2 * affordable, 3));
  std::vector<Time> seeds{std::max(first, peak_of_cores(balance))};
  for (std::size_t seed = 0; seed < count; ++seed) {
    seeds.push_back(times[seed * times.size() / count]);
  }
  return seeds;
}

}  // namespace

// From each seed it takes the best end, then the best start for that end, and so on.
Stretch tightest(const Balance& balance, Effort effort, const Deadline& deadline) {
  Stretch best;
  if (balance.loads.empty()) return best;
  const Balance backwards = mirrored(balance);
  std::set<Time> starts_tried;
  std::set<Time> ends_tried;
  for (Time start : seeds_of(balance, effort)) {
    if (starts_tried.size() > 1 && deadline.passed()) break;
    while (starts_tried.insert(start).second) {
      const Stretch forward = tightest_from(balance, start);
      if (forward.tighter_than(best)) best = forward;
      if (!ends_tried.insert(forward.span.end).second) break;
      start = -tightest_from(backwards, -forward.span.end).span.end;
    }
  }
  return best;
}

}  // namespace gputally::planning
