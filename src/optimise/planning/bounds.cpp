#include "optimise/planning/bounds.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <ranges>
#include <set>

#include "optimise/planning/pressure.h"

namespace gputally::planning {
namespace {

constexpr std::size_t kMostBlocks = 6;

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
