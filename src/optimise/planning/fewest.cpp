#include <algorithm>
#include <list>

#include "optimise/planning/attempt.h"
#include "optimise/planning/goals.h"

namespace gputally::planning {
namespace {

constexpr Effort kProbe = 8'000;
constexpr Effort kFirstRound = 16'000;
constexpr Effort kLongestRound = 1'200'000;
constexpr std::size_t kMostTasksInAttempts = 20'000;  // At one time, which bounds their memory.

// Adds each way to hand out `units` to the pools from `pool` on. False if there are over `most`.
bool add_splits(std::vector<Sizes>& splits, Sizes sizes, std::size_t pool, int units, int unit,
                std::size_t most) {
  if (pool + 1 == sizes.size()) {
    sizes[pool] += units * unit;
    splits.push_back(std::move(sizes));
    return splits.size() <= most;
  }
  for (; units >= 0; --units, sizes[pool] += unit) {
    if (!add_splits(splits, sizes, pool + 1, units, unit, most)) return false;
  }
  return true;
}

// The attempts at one total of cards: one for each way to divide it among the pools.
struct Level {
  int gpus = -1;
  std::list<Attempt> attempts;
  bool complete = false;  // No way is left out, so that the total can be refuted.
};

class Descent {
 public:
  Descent(const Instance& instance, Sizes least, const Deadline& deadline)
      : instance_(instance),
        unit_(instance.unit()),
        least_(std::move(least)),
        deadline_(deadline) {}

  Fewest run(Placements known) {
    keep(std::move(known));
    best_.bound = raised(instance_, {least_, total(least_)}, kQuickBound, deadline_.share(0.25));
    for (std::size_t pool = 0; pool < instance_.pools(); ++pool) {
      probe(pool);
    }
    bool bound_is_thorough = false;
    for (Effort effort = kFirstRound; !done();) {
      const int before = total(best_.sizes);
      advance(upper_, before - unit_, effort);
      if (total(best_.sizes) < before || done()) continue;
      if (best_.bound.total < before - unit_) advance(lower_, best_.bound.total, effort / 16);
      if (effort == kLongestRound && !std::exchange(bound_is_thorough, true)) {
        best_.bound = raised(instance_, best_.bound, kThoroughBound, deadline_.share(0.2));
      }
      effort = std::min(2 * effort, kLongestRound);
    }
    return std::move(best_);
  }

 private:
  [[nodiscard]] bool done() const {
    return total(best_.sizes) <= best_.bound.total || stuck_ || deadline_.passed();
  }

  void keep(Placements placements) {
    best_.sizes = sizes_for(instance_, placements);
    for (std::size_t pool = 0; pool < least_.size(); ++pool) {
      const int above = std::max(best_.sizes[pool] - least_[pool], 0);
      best_.sizes[pool] = least_[pool] + instance_.in_whole_units(above);
    }
    best_.placements = std::move(placements);
  }

  // An attempt looks at every node for every task. Where that leaves time for only a few, the first
  // lies an eighth above the bound, so that some schedule is found before the time is up.
  [[nodiscard]] int first_stride(int gpus) const {
    constexpr std::int64_t kManyLooks = 1'000'000;
    const int nodes = instance_.node_size > 0 ? gpus / unit_ : 1;
    return std::ssize(instance_.tasks) * nodes > kManyLooks ? nodes / 8 : 0;
  }

  // Narrows one pool with short searches. The answer tends to lie near the bound, so it starts
  // there, in steps that double, and then halves what is left.
  void probe(std::size_t pool) {
    const int others = total(best_.sizes) - best_.sizes[pool];
    int low = std::max(best_.bound.each[pool], best_.bound.total - others);
    for (int stride = first_stride(low); low < best_.sizes[pool] && !done();
         stride = 2 * stride + 1) {
      stride = std::min(stride, (best_.sizes[pool] - low) / unit_ / 2);
      Sizes sizes = best_.sizes;
      sizes[pool] = low + stride * unit_;
      Attempt attempt(instance_, sizes, nullptr, deadline_);
      attempt.search(kProbe, deadline_);
      if (attempt.verdict() == Verdict::fits) {
        keep(attempt.placements());
      } else {
        low = sizes[pool] + unit_;
      }
    }
  }

  // Where there are too many ways, only those that take a unit from one pool of the best.
  void open(Level& level, int gpus) {
    const Sizes& floors = best_.bound.each;
    const std::size_t most =
        std::clamp<std::size_t>(kMostTasksInAttempts / instance_.tasks.size(), 1, 200);
    std::vector<Sizes> splits;
    level.gpus = gpus;
    level.attempts.clear();
    level.complete = add_splits(splits, floors, 0, (gpus - total(floors)) / unit_, unit_, most);
    if (!level.complete) splits.clear();
    for (std::size_t pool = 0; pool < floors.size() && !level.complete; ++pool) {
      Sizes sizes = best_.sizes;
      sizes[pool] -= unit_;
      if (sizes[pool] >= floors[pool] && total(sizes) == gpus) splits.push_back(std::move(sizes));
    }
    for (const Sizes& sizes : splits) {
      Attempt& attempt =
          level.attempts.emplace_back(instance_, sizes, &best_.placements, deadline_);
      if (floors.size() > 1) attempt.look_for_overload(kQuickBound, deadline_);
    }
  }

  void advance(Level& level, int gpus, Effort effort) {
    if (level.gpus != gpus) open(level, gpus);
    const auto undecided = std::ranges::count_if(level.attempts, &Attempt::open);
    for (Attempt& attempt : level.attempts) {
      if (attempt.open()) attempt.search(effort / undecided, deadline_);
      if (attempt.verdict() == Verdict::fits) return keep(attempt.placements());
    }
    if (std::ranges::any_of(level.attempts, &Attempt::open)) return;
    stuck_ = !level.complete && &level == &upper_;
    if (!level.complete) return;
    best_.bound.total = gpus + unit_;
    best_.bound.proof.reset();
    if (instance_.pools() > 1) return;
    best_.bound.each = {best_.bound.total};
    best_.bound.proof = level.attempts.front().proof(deadline_);
  }

  const Instance& instance_;
  int unit_;
  Sizes least_;
  const Deadline& deadline_;
  Fewest best_;
  Level upper_;         // One unit below the best.
  Level lower_;         // At the bound.
  bool stuck_ = false;  // All that is tried below the best has failed.
};

}  // namespace

Fewest fewest_gpus(const Instance& instance, const Sizes& least, Placements known,
                   const Deadline& deadline) {
  return Descent(instance, least, deadline).run(std::move(known));
}

}  // namespace gputally::planning
