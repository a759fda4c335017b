#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "optimise/planning/instance.h"
#include "optimise/planning/profile.h"

namespace gputally::planning {
namespace {

std::vector<int> nodes_of(const Placement& placement) {
  std::vector<int> nodes{placement.node};
  nodes.insert(nodes.end(), placement.more_nodes.begin(), placement.more_nodes.end());
  return nodes;
}

std::vector<Span> pieces_of(const Placement& placement) {
  return placement.pieces.empty() ? std::vector{placement.span} : placement.pieces;
}

// The first nodes with room, with new ones added where those run out.
std::vector<int> take_nodes(std::vector<int>& in_use, const Task& task, int node_size) {
  std::vector<int> nodes;
  for (int node = 0; std::ssize(nodes) < task.nodes; ++node) {
    if (node == std::ssize(in_use)) in_use.push_back(0);
    if (node_size > 0 && in_use[node] + task.gpus_each > node_size) continue;
    in_use[node] += task.gpus_each;
    nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

Schedule schedule_of(const Instance& instance, const Placements& placements) {
  Schedule schedule;
  for (std::size_t task = 0; task < placements.size(); ++task) {
    const Placement& placement = placements[task];
    for (const Span piece : pieces_of(placement)) {
      schedule.push_back(
          {.job = instance.tasks[task].job,
           .time = piece.interval(),
           .pool = static_cast<std::size_t>(placement.pool),
           .nodes = instance.node_size > 0 ? nodes_of(placement) : std::vector<int>()});
    }
  }
  std::ranges::sort(schedule, {},
                    [](const Run& run) { return std::pair(run.time.start, run.job); });
  return schedule;
}

Placements started_at_once(const Instance& instance) {
  const std::vector<Task>& tasks = instance.tasks;
  // Ends sort before starts of the same time.
  std::vector<std::tuple<Time, bool, std::size_t>> events;
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    events.emplace_back(tasks[task].window.start, true, task);
    events.emplace_back(tasks[task].earliest_end(), false, task);
  }
  std::ranges::sort(events);

  Placements placements(tasks.size());
  std::vector<std::vector<int>> in_use(instance.pools());
  for (const auto& [time, starts, index] : events) {
    const Task& task = tasks[index];
    const int pool = std::countr_zero(task.pools);
    if (starts) {
      const std::vector<int> nodes = take_nodes(in_use[pool], task, instance.node_size);
      placements[index] = {.span = {time, task.earliest_end()},
                           .pool = pool,
                           .node = nodes.front(),
                           .more_nodes = {nodes.begin() + 1, nodes.end()}};
      continue;
    }
    for (const int node : nodes_of(placements[index])) {
      in_use[pool][node] -= task.gpus_each;
    }
  }
  return placements;
}

Sizes sizes_for(const Instance& instance, const Placements& placements) {
  std::map<std::pair<int, int>, Steps> changes_on_node;
  for (std::size_t task = 0; task < placements.size(); ++task) {
    const Placement& placement = placements[task];
    for (const int node : nodes_of(placement)) {
      Steps& changes = changes_on_node[{placement.pool, node}];
      for (const Span piece : pieces_of(placement)) {
        changes.push_back({piece.start, instance.tasks[task].gpus_each});
        changes.push_back({piece.end, -instance.tasks[task].gpus_each});
      }
    }
  }
  const std::vector<Profile> taken(instance.taken.begin(), instance.taken.end());
  Sizes sizes(instance.pools());
  for (auto& [place, changes] : changes_on_node) {
    const auto [pool, node] = place;
    const Steps used = accumulated(std::move(changes));
    for (std::size_t step = 0; step + 1 < used.size(); ++step) {
      if (used[step].gpus == 0) continue;
      const int others = taken[pool].most({used[step].from, used[step + 1].from});
      const int needed = node * instance.node_size + used[step].gpus + others;
      sizes[pool] = std::max(sizes[pool], instance.in_whole_units(needed));
    }
  }
  return sizes;
}

}  // namespace gputally::planning
