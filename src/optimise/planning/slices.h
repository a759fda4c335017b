#pragma once

#include <optional>

#include "optimise/planning/fleet.h"

namespace gputally::planning {

// An instance in which each interruptible task is a chain of tasks of one tick, so that a search
// which knows no interruptions covers every one that falls on a tick.
class Slices {
 public:
  // Nothing if no task is interruptible, one has a choice of nodes, or there would be too many.
  static std::optional<Slices> of(const Fleet& fleet);

  [[nodiscard]] const Instance& instance() const { return sliced_; }
  // From placements of the slices, those of the tasks.
  [[nodiscard]] Placements joined(const Placements& placements) const;

 private:
  void add(const Task& task);

  Instance sliced_;
  Group last_slice_;  // Of each task.
};

}  // namespace gputally::planning
