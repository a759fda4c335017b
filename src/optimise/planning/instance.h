#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/core/deadline.h"
#include "optimise/planning/planning.h"

// A problem in the form that the searches share. Private to this folder.
namespace gputally::planning {

using Time = std::int64_t;  // Unix milliseconds.
inline constexpr Time kNever = std::int64_t{1} << 60;

struct Span {
  Time start = 0;
  Time end = 0;

  [[nodiscard]] Time length() const { return end - start; }
  [[nodiscard]] bool empty() const { return end <= start; }
  [[nodiscard]] Interval interval() const { return {from_unix_ms(start), from_unix_ms(end)}; }
  bool operator==(const Span&) const = default;
};

// A count of cards from this time until the next step. The first step is from -kNever.
struct Step {
  Time from = 0;
  int gpus = 0;
  bool operator==(const Step&) const = default;
};

using Steps = std::vector<Step>;
using PoolSet = std::uint64_t;           // One bit for each pool.
using Sizes = std::vector<int>;          // The cards of each pool.
using Group = std::vector<std::size_t>;  // Of tasks.

constexpr PoolSet only(std::size_t pool) {
  return PoolSet{1} << pool;
}

struct Task {
  std::size_t job = 0;
  int nodes = 1;  // Without a node size, a pool is one node.
  int gpus_each = 0;
  Time runtime = 0;
  Span asked;   // From ready to deadline.
  Span window;  // What the tasks before and after it leave of that.
  bool interruptible = false;
  PoolSet pools = 0;
  Group before;
  Group after;

  [[nodiscard]] int gpus() const { return nodes * gpus_each; }
  [[nodiscard]] Time latest_start() const { return window.end - runtime; }
  [[nodiscard]] Time earliest_end() const { return window.start + runtime; }
  // When it runs wherever it starts.
  [[nodiscard]] Span core() const {
    return interruptible ? Span{} : Span{latest_start(), earliest_end()};
  }
};

struct Instance {
  std::vector<Task> tasks;   // Each stands after all that it follows.
  std::vector<Steps> taken;  // For each pool.
  int node_size = 0;
  Time tick = 1;  // Divides every runtime and every difference of two times.

  [[nodiscard]] std::size_t pools() const { return taken.size(); }
  // How many cards come at once.
  [[nodiscard]] int unit() const { return std::max(node_size, 1); }
  [[nodiscard]] int in_whole_units(int gpus) const { return (gpus + unit() - 1) / unit() * unit(); }
  [[nodiscard]] Group everything() const;
  // From the first start to the last deadline.
  [[nodiscard]] Span span_of(const Group& group) const;

  // To be called after a change to Task::asked. False if some task no longer fits its window.
  bool narrow_windows();
};

Result<Instance> instance_of(const std::vector<Job>& jobs, const std::vector<Pool>& pools,
                             int node_size);

// Where and when a task runs.
struct Placement {
  static constexpr int kNowhere = -1;

  Span span;
  int pool = kNowhere;
  int node = 0;
  std::vector<int> more_nodes;
  std::vector<Span> pieces;  // Empty unless it is interrupted.

  [[nodiscard]] bool placed() const { return pool != kNowhere; }
};

using Placements = std::vector<Placement>;  // For each task.

Schedule schedule_of(const Instance& instance, const Placements& placements);
// Each task at the start of its window, on as many cards as that takes.
Placements started_at_once(const Instance& instance);
// The smallest pools, in whole units, that hold the placements beside what others take.
Sizes sizes_for(const Instance& instance, const Placements& placements);

int total(const Sizes& sizes);
// Sums changes, which are in any order, into levels.
Steps accumulated(Steps changes);

}  // namespace gputally::planning
