#include "optimise/planning/slices.h"

#include <bit>

namespace gputally::planning {
namespace {

constexpr Time kMostSlices = 100;

bool has_one_node(const Fleet& fleet, const Task& task) {
  return std::has_single_bit(task.pools) &&
         fleet.empty_room()[std::countr_zero(task.pools)].size() == 1;
}

}  // namespace

std::optional<Slices> Slices::of(const Fleet& fleet) {
  const Instance& whole = fleet.instance();
  Time count = 0;
  for (const Task& task : whole.tasks) {
    count += task.interruptible ? task.runtime / whole.tick : 1;
    if (count > kMostSlices || (task.interruptible && !has_one_node(fleet, task))) {
      return std::nullopt;
    }
  }
  if (std::ranges::none_of(whole.tasks, &Task::interruptible)) return std::nullopt;
  Slices slices;
  slices.sliced_ = {.taken = whole.taken, .node_size = whole.node_size, .tick = whole.tick};
  for (const Task& task : whole.tasks) {
    slices.add(task);
  }
  slices.sliced_.narrow_windows();
  return slices;
}

void Slices::add(const Task& task) {
  std::vector<Task>& tasks = sliced_.tasks;
  Task slice = task;
  slice.interruptible = false;
  slice.runtime = task.interruptible ? sliced_.tick : task.runtime;
  slice.after.clear();
  for (std::size_t& earlier : slice.before) {
    earlier = last_slice_[earlier];
  }
  for (Time done = 0; done < task.runtime; done += slice.runtime) {
    for (const std::size_t earlier : slice.before) {
      tasks[earlier].after.push_back(tasks.size());
    }
    tasks.push_back(slice);
    slice.before = {tasks.size() - 1};
  }
  last_slice_.push_back(tasks.size() - 1);
}

Placements Slices::joined(const Placements& placements) const {
  Placements whole;
  std::size_t slice = 0;
  for (const std::size_t last : last_slice_) {
    Placement& placement = whole.emplace_back(placements[slice]);
    std::vector<Span> pieces;
    for (; slice <= last; ++slice) {
      append_piece(pieces, placements[slice].span);
    }
    placement.span.end = pieces.back().end;
    if (pieces.size() > 1) placement.pieces = std::move(pieces);
  }
  return whole;
}

}  // namespace gputally::planning
