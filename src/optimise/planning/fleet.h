#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "optimise/planning/instance.h"
#include "optimise/planning/profile.h"

namespace gputally::planning {

// The free cards of each node of each pool.
using Room = std::vector<std::vector<Profile>>;

Room clipped(const Room& room, Span span);

// Joins it to the last piece if the two touch.
void append_piece(std::vector<Span>& pieces, Span piece);

// How to choose among the places that a task has.
struct Taste {
  enum class Pieces : std::uint8_t { only_if_needed, earliest, emptiest };

  Pieces pieces = Pieces::only_if_needed;
  std::size_t first_pool = 0;  // Wins among equals.
};

// Pools of given sizes, and the rules for putting tasks into them.
//
// A task that has only one node to go to holds its core from the beginning. So a long job with
// little slack is never blocked in its middle, and placing it looks only at its two ends.
class Fleet {
 public:
  enum class Cores : std::uint8_t { held, not_held };

  // `instance` must outlive this.
  Fleet(const Instance& instance, const Sizes& sizes, Cores cores = Cores::held);

  [[nodiscard]] const Instance& instance() const { return instance_; }
  [[nodiscard]] const Room& empty_room() const { return empty_room_; }
  [[nodiscard]] Span held_core(std::size_t task) const { return cores_[task]; }
  // About how much work one placement is.
  [[nodiscard]] std::int64_t effort_per_task() const { return effort_per_task_; }

  // The place in `window` where the task ends first. It is not `placed()` if there is none.
  [[nodiscard]] Placement find(const Room& room, std::size_t task, Span window, Taste taste) const;
  // The earliest start on these very nodes, without a break.
  [[nodiscard]] std::optional<Time> earliest_on(const std::vector<Profile>& pool,
                                                std::span<const int> nodes, std::size_t task,
                                                Span window) const;

  void occupy(Room& room, std::size_t task, const Placement& placement) const;
  void vacate(Room& room, std::size_t task, const Placement& placement) const;

 private:
  void hold_cores(const Sizes& sizes);
  void add(Room& room, std::size_t task, const Placement& placement, int gpus) const;
  [[nodiscard]] std::optional<Time> earliest(const Profile& node, std::size_t task,
                                             Span window) const;
  [[nodiscard]] Placement find_in(const std::vector<Profile>& pool, std::size_t task, Span window,
                                  Taste taste) const;

  const Instance& instance_;
  Room empty_room_;
  std::vector<Span> cores_;
  std::int64_t effort_per_task_ = 1;
};

// A task's window, less what the placed tasks before and after it take.
Span window_among(const Instance& instance, const Placements& placements, std::size_t task);

}  // namespace gputally::planning
