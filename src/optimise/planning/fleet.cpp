#include "optimise/planning/fleet.h"

#include <algorithm>
#include <bit>

namespace gputally::planning {
namespace {

// Others are taken to fill the pool from its last node on.
std::vector<Profile> nodes_of_pool(int gpus, const Steps& taken, int node_size) {
  const int size = node_size > 0 ? node_size : gpus;
  std::vector<Profile> nodes;
  for (int first_card = 0; first_card < gpus; first_card += size) {
    Steps free;
    for (const Step& step : taken) {
      const int left = std::clamp(gpus - step.gpus - first_card, 0, size);
      if (free.empty() || free.back().gpus != left) free.push_back({step.from, left});
    }
    nodes.emplace_back(std::move(free));
  }
  return nodes;
}

// Moves the start on until enough nodes agree on it.
Placement on_several_nodes(const std::vector<Profile>& pool, const Task& task, Span window) {
  if (std::ssize(pool) < task.nodes) return {};
  std::vector<std::pair<Time, int>> starts(pool.size(), {-kNever, 0});
  for (int node = 0; node < std::ssize(pool); ++node) {
    starts[node].second = node;
  }
  while (true) {
    for (auto& [start, node] : starts) {
      if (start >= window.start) continue;
      start = pool[node].earliest(window, task.runtime, task.gpus_each).value_or(kNever);
    }
    std::ranges::partial_sort(starts, starts.begin() + task.nodes);
    window.start = starts[task.nodes - 1].first;
    if (window.start == kNever) return {};
    if (starts.front().first == window.start) break;
  }
  Placement placement{{window.start, window.start + task.runtime}, 0, starts.front().second};
  for (int other = 1; other < task.nodes; ++other) {
    placement.more_nodes.push_back(starts[other].second);
  }
  return placement;
}

// Taking the emptiest times first keeps the node level, which leaves the most to later tasks.
std::vector<Span> pieces_on(const Profile& node, const Task& task, Span window, bool emptiest) {
  std::vector<std::pair<int, Span>> open;
  node.for_each(window, [&](Span stretch, int free) {
    if (free >= task.gpus_each) open.emplace_back(free, stretch);
  });
  if (emptiest) std::ranges::stable_sort(open, std::greater(), &std::pair<int, Span>::first);
  std::vector<Span> chosen;
  Time left = task.runtime;
  for (const auto& [free, stretch] : open) {
    if (left == 0) break;
    chosen.push_back({stretch.start, std::min(stretch.end, stretch.start + left)});
    left -= chosen.back().length();
  }
  if (left > 0) return {};
  std::ranges::sort(chosen, {}, &Span::start);
  std::vector<Span> pieces;
  for (const Span piece : chosen) {
    append_piece(pieces, piece);
  }
  return pieces;
}

Placement in_pieces(const std::vector<Profile>& pool, const Task& task, Span window,
                    bool emptiest) {
  Placement best;
  for (int node = 0; node < std::ssize(pool); ++node) {
    std::vector<Span> pieces = pieces_on(pool[node], task, window, emptiest);
    if (pieces.empty()) continue;
    best = {{pieces.front().start, pieces.back().end}, 0, node};
    if (pieces.size() > 1) best.pieces = std::move(pieces);
    window.end = best.span.end - 1;
  }
  return best;
}

}  // namespace

void append_piece(std::vector<Span>& pieces, Span piece) {
  if (pieces.empty() || pieces.back().end < piece.start) pieces.push_back(piece);
  pieces.back().end = piece.end;
}

Room clipped(const Room& room, Span span) {
  Room part(room.size());
  for (std::size_t pool = 0; pool < room.size(); ++pool) {
    for (const Profile& node : room[pool]) {
      part[pool].push_back(node.clipped(span));
    }
  }
  return part;
}

Fleet::Fleet(const Instance& instance, const Sizes& sizes, Cores cores)
    : instance_(instance), cores_(instance.tasks.size()) {
  std::int64_t nodes = 0;
  for (std::size_t pool = 0; pool < sizes.size(); ++pool) {
    empty_room_.push_back(nodes_of_pool(sizes[pool], instance.taken[pool], instance.node_size));
    nodes += std::ssize(empty_room_.back());
  }
  effort_per_task_ = 1 + nodes / 4;
  if (cores == Cores::held) hold_cores(sizes);
}

// A core that finds no room is not held, and its task then never finds a place.
void Fleet::hold_cores(const Sizes& sizes) {
  const std::vector<Task>& tasks = instance_.tasks;
  Group order = instance_.everything();
  std::ranges::stable_sort(order, {}, [&](std::size_t task) { return tasks[task].latest_start(); });
  for (const std::size_t index : order) {
    const Task& task = tasks[index];
    const int pool = std::countr_zero(task.pools);
    const Span core = task.core();
    if (core.empty() || !std::has_single_bit(task.pools)) continue;
    if (empty_room_[pool].size() != 1 || task.gpus() > sizes[pool]) continue;
    Profile& node = empty_room_[pool].front();
    if (node.clear_from(core, task.gpus()) != core.start) continue;
    node.add(core, -task.gpus());
    cores_[index] = core;
  }
}

std::optional<Time> Fleet::earliest(const Profile& node, std::size_t task, Span window) const {
  const Time runtime = instance_.tasks[task].runtime;
  const int gpus = instance_.tasks[task].gpus_each;
  const Span core = cores_[task];
  if (core.empty()) return node.earliest(window, runtime, gpus);
  const Time start = node.clear_from({window.start, core.start}, gpus);
  if (start + runtime > window.end) return std::nullopt;
  if (node.clear_from({core.end, start + runtime}, gpus) != core.end) return std::nullopt;
  return start;
}

std::optional<Time> Fleet::earliest_on(const std::vector<Profile>& pool, std::span<const int> nodes,
                                       std::size_t task, Span window) const {
  for (std::size_t agreed = 0, turn = 0; agreed < nodes.size(); ++turn) {
    const std::optional<Time> start = earliest(pool[nodes[turn % nodes.size()]], task, window);
    if (!start) return std::nullopt;
    agreed = *start == window.start ? agreed + 1 : 1;
    window.start = *start;
  }
  return window.start;
}

Placement Fleet::find_in(const std::vector<Profile>& pool, std::size_t index, Span window,
                         Taste taste) const {
  const Task& task = instance_.tasks[index];
  if (task.nodes > 1) return on_several_nodes(pool, task, window);
  Placement best;
  if (!task.interruptible || taste.pieces == Taste::Pieces::only_if_needed) {
    for (int node = 0; node < std::ssize(pool) && window.length() >= task.runtime; ++node) {
      const std::optional<Time> start = earliest(pool[node], index, window);
      if (!start) continue;
      best.span = {*start, *start + task.runtime};
      best.pool = 0;
      best.node = node;
      window.end = best.span.end - 1;
    }
  }
  if (best.placed() || !task.interruptible) return best;
  return in_pieces(pool, task, window, taste.pieces == Taste::Pieces::emptiest);
}

Placement Fleet::find(const Room& room, std::size_t task, Span window, Taste taste) const {
  Placement best;
  for (std::size_t turn = 0; turn < room.size(); ++turn) {
    const std::size_t pool = room.size() == 1 ? 0 : (taste.first_pool + turn) % room.size();
    if ((instance_.tasks[task].pools & only(pool)) == 0) continue;
    Placement found = find_in(room[pool], task, window, taste);
    if (!found.placed()) continue;
    best = std::move(found);
    best.pool = static_cast<int>(pool);
    window.end = best.span.end - 1;
  }
  return best;
}

void Fleet::add(Room& room, std::size_t task, const Placement& placement, int gpus) const {
  if (!placement.placed()) return;
  std::vector<Profile>& pool = room[placement.pool];
  Profile& node = pool[placement.node];
  if (const Span core = cores_[task]; !core.empty()) {
    node.add({placement.span.start, core.start}, gpus);
    node.add({core.end, placement.span.end}, gpus);
  } else if (placement.pieces.empty()) {
    node.add(placement.span, gpus);
  }
  for (const Span piece : placement.pieces) {
    node.add(piece, gpus);
  }
  for (const int other : placement.more_nodes) {
    pool[other].add(placement.span, gpus);
  }
}

void Fleet::occupy(Room& room, std::size_t task, const Placement& placement) const {
  add(room, task, placement, -instance_.tasks[task].gpus_each);
}

void Fleet::vacate(Room& room, std::size_t task, const Placement& placement) const {
  add(room, task, placement, instance_.tasks[task].gpus_each);
}

Span window_among(const Instance& instance, const Placements& placements, std::size_t task) {
  Span window = instance.tasks[task].window;
  for (const std::size_t earlier : instance.tasks[task].before) {
    if (!placements[earlier].placed()) continue;
    window.start = std::max(window.start, placements[earlier].span.end);
  }
  for (const std::size_t later : instance.tasks[task].after) {
    if (placements[later].placed()) window.end = std::min(window.end, placements[later].span.start);
  }
  return window;
}

}  // namespace gputally::planning
