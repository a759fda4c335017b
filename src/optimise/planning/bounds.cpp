#include "optimise/planning/bounds.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <ranges>
#include <set>

namespace gputally::planning {
namespace {

using Work = __int128;  // Cards times milliseconds.

constexpr std::size_t kMostBlocks = 6;

// A task as far as its work counts.
struct Load {
  Span window;
  Time runtime = 0;
  int gpus = 0;
  bool interruptible = false;
  std::size_t job = 0;

  // Where its work after `from` lies, if as much as can be comes before and the rest comes late.
  [[nodiscard]] Span forced_after(Time from) const {
    const Time left = runtime - std::max<Time>(from - window.start, 0);
    const Time start = interruptible ? window.end - left : std::max(from, window.end - runtime);
    return {start, start + left};
  }

  [[nodiscard]] Work work_inside(Span span) const {
    const Span forced = forced_after(span.start);
    return Work{gpus} * std::max<Time>(std::min(forced.end, span.end) - forced.start, 0);
  }
};

// The tasks that can only run in some pools, and what is free there, in whole blocks of cards.
struct Balance {
  std::vector<Load> loads;
  Steps free;
};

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

struct Stretch {
  Span span;
  Work needed = 0;
  Work available = 0;

  [[nodiscard]] bool overloaded() const { return needed > available; }
  [[nodiscard]] double pressure() const {
    if (available == 0) return needed == 0 ? 0 : std::numeric_limits<double>::infinity();
    return static_cast<double>(needed) / static_cast<double>(available);
  }
  // Of equals the longer, which makes the plainer proof.
  [[nodiscard]] bool tighter_than(const Stretch& other) const {
    return std::tuple(overloaded(), pressure(), needed) >
           std::tuple(other.overloaded(), other.pressure(), other.needed);
  }
};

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

// Some pools taken as one, whose total size may be varied.
class Union {
 public:
  // Others are counted with no more cards than `sizes` gives a pool.
  Union(const Instance& instance, PoolSet pools, const Sizes& sizes)
      : instance_(instance),
        pools_(pools),
        node_size_(std::has_single_bit(pools) ? instance.node_size : 0) {
    Steps changes;
    for (const std::size_t pool : members()) {
      int level = 0;
      for (const Step& step : instance.taken[pool]) {
        const int taken = std::has_single_bit(pools) ? step.gpus : std::min(step.gpus, sizes[pool]);
        changes.push_back({step.from, taken - std::exchange(level, taken)});
      }
      gpus_ += sizes[pool];
    }
    taken_ = accumulated(std::move(changes));
  }

  [[nodiscard]] int gpus() const { return gpus_; }

  [[nodiscard]] std::optional<Proof> overload(int gpus, Effort effort,
                                              const Deadline& deadline) const {
    for (const int block : blocks()) {
      const Balance balance = balance_of(gpus, block);
      // Blocks that waste no card only make the tasks smaller.
      if (block > 1 && balance.free == balance_of(gpus, 1).free) continue;
      const Stretch stretch = tightest(balance, effort, deadline);
      if (stretch.overloaded()) return proof_of(gpus, block, stretch.span);
    }
    return std::nullopt;
  }

  // The most cards, in whole units, against which the same interval is a proof.
  [[nodiscard]] Proof stretched(const Proof& proof) const {
    const Span span{unix_ms(proof.interval.start), unix_ms(proof.interval.end)};
    const Work needed = needed_in(balance_of(proof.gpus, proof.block), span);
    int gpus = proof.gpus;
    for (std::int64_t more = std::int64_t{1} << 30U; more > 0; more /= 2) {
      const std::int64_t larger = gpus + more * instance_.unit();
      if (larger > std::numeric_limits<int>::max() / 2) continue;
      const Steps free = free_of(static_cast<int>(larger), proof.block);
      if (available_in(free, span) < needed) gpus = static_cast<int>(larger);
    }
    return proof_of(gpus, proof.block, span);
  }

 private:
  [[nodiscard]] std::vector<std::size_t> members() const {
    std::vector<std::size_t> pools;
    for (std::size_t pool = 0; pool < instance_.pools(); ++pool) {
      if ((pools_ & only(pool)) != 0) pools.push_back(pool);
    }
    return pools;
  }

  [[nodiscard]] bool confined(const Task& task) const { return (task.pools & ~pools_) == 0; }

  // One card, and then the widest tasks.
  [[nodiscard]] std::vector<int> blocks() const {
    std::set<int, std::greater<>> widths;
    for (const Task& task : instance_.tasks) {
      if (confined(task) && task.gpus() > 1) widths.insert(task.gpus());
    }
    std::vector<int> sizes{1};
    std::ranges::copy(widths | std::views::take(kMostBlocks), std::back_inserter(sizes));
    return sizes;
  }

  // A block that fits a node does not span two.
  [[nodiscard]] int in_blocks(int gpus, int block) const {
    if (block > node_size_) return gpus / block * block;
    return (gpus / node_size_ * (node_size_ / block) + gpus % node_size_ / block) * block;
  }

  [[nodiscard]] Steps free_of(int gpus, int block) const {
    Steps free = taken_;
    for (Step& step : free) {
      step.gpus = in_blocks(std::max(gpus - step.gpus, 0), block);
    }
    return free;
  }

  [[nodiscard]] Balance balance_of(int gpus, int block) const {
    Balance balance{.free = free_of(gpus, block)};
    for (const Task& task : instance_.tasks) {
      const int counted = in_blocks(task.gpus(), block);
      if (!confined(task) || counted == 0) continue;
      balance.loads.push_back({task.window, task.runtime, counted, task.interruptible, task.job});
    }
    return balance;
  }

  static Work needed_in(const Balance& balance, Span span) {
    Work needed = 0;
    for (const Load& load : balance.loads) {
      needed += load.work_inside(span);
    }
    return needed;
  }

  static Work available_in(const Steps& free, Span span) {
    Work available = 0;
    Profile(free).for_each(span,
                           [&](Span part, int gpus) { available += Work{gpus} * part.length(); });
    return available;
  }

  [[nodiscard]] Proof proof_of(int gpus, int block, Span span) const {
    const auto in_gpu_hours = [](Work work) { return static_cast<double>(work) / kHour.count(); };
    const Balance balance = balance_of(gpus, block);
    Proof proof{.interval = span.interval(),
                .pools = members(),
                .gpus = gpus,
                .needed_gpu_hours = in_gpu_hours(needed_in(balance, span)),
                .available_gpu_hours = in_gpu_hours(available_in(balance.free, span)),
                .block = block};
    std::multimap<Work, std::size_t, std::greater<>> largest_first;
    for (const Load& load : balance.loads) {
      if (const Work work = load.work_inside(span); work > 0) largest_first.emplace(work, load.job);
    }
    for (const auto& [work, job] : largest_first) {
      proof.jobs.push_back(job);
      proof.gpu_hours.push_back(in_gpu_hours(work));
    }
    return proof;
  }

  const Instance& instance_;
  PoolSet pools_;
  int node_size_;
  int gpus_ = 0;
  Steps taken_;
};

PoolSet all_pools(const Instance& instance) {
  return ~PoolSet{0} >> (std::numeric_limits<PoolSet>::digits - instance.pools());
}

// Raises `gpus` until no overload is found, and returns the last proof.
std::optional<Proof> raise(const Union& pools, int& gpus, int unit, Effort effort,
                           const Deadline& deadline) {
  std::optional<Proof> last;
  while (const std::optional<Proof> proof = pools.overload(gpus, effort, deadline)) {
    last = pools.stretched(*proof);
    gpus = last->gpus + unit;
    if (deadline.passed()) break;
  }
  return last;
}

}  // namespace

std::optional<Proof> find_overload(const Instance& instance, const Sizes& sizes, Effort effort,
                                   const Deadline& deadline) {
  std::set<PoolSet> sets{all_pools(instance)};
  for (const Task& task : instance.tasks) {
    sets.insert(task.pools);
  }
  for (const PoolSet set : sets) {
    const Union pools(instance, set, sizes);
    if (auto proof = pools.overload(pools.gpus(), effort, deadline)) return proof;
  }
  return std::nullopt;
}

Bound raised(const Instance& instance, Bound known, Effort effort, const Deadline& deadline) {
  for (std::size_t pool = 0; pool < instance.pools(); ++pool) {
    int& gpus = known.each[pool];
    // With no cards at all, every interval is as overloaded as any other.
    for (const Task& task : instance.tasks) {
      if (task.pools == only(pool) && gpus < task.gpus()) {
        gpus = instance.in_whole_units(task.gpus()) - instance.unit();
      }
    }
    const Union alone(instance, only(pool), known.each);
    auto proof = raise(alone, gpus, instance.unit(), effort, deadline);
    if (total(known.each) <= known.total) continue;
    known.total = total(known.each);
    known.proof = instance.pools() == 1 ? std::move(proof) : std::nullopt;
  }
  if (instance.pools() == 1) return known;
  const Union all(instance, all_pools(instance), known.each);
  auto proof = raise(all, known.total, instance.unit(), effort, deadline);
  if (proof) known.proof = std::move(proof);
  return known;
}

}  // namespace gputally::planning
