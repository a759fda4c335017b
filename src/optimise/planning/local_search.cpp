#include "optimise/planning/local_search.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace gputally::planning {
namespace {

constexpr std::size_t kSmallestGroup = 8;
constexpr std::size_t kGroupDoublings = 6;
constexpr int kPassesToRepair = 40;
constexpr int kPassesToHasten = 6;

Time distance(Span span, Time time) {
  return std::max({span.start - time, time - span.end, Time{0}});
}

}  // namespace

LocalSearch::LocalSearch(const Fleet& fleet, std::uint64_t seed)
    : fleet_(fleet),
      tasks_(fleet.instance().tasks),
      random_(seed),
      room_(fleet.empty_room()),
      placements_(tasks_.size()),
      weights_(tasks_.size(), 1),
      ranks_(tasks_.size()) {
  for (const Task& task : tasks_) {
    has_dependencies_ = has_dependencies_ || !task.before.empty();
    has_interruptions_ = has_interruptions_ || task.interruptible;
    has_choices_ = has_choices_ || task.interruptible || !std::has_single_bit(task.pools);
  }
}

void LocalSearch::place_by_rank(std::vector<Time> ranks, const Deadline& deadline) {
  constexpr std::size_t kBetweenLooksAtClock = 64;
  ranks_ = std::move(ranks);
  Group order = fleet_.instance().everything();
  sort_by_rank(order);
  for (std::size_t done = 0; done < order.size(); ++done) {
    if (done % kBetweenLooksAtClock == kBetweenLooksAtClock - 1 && deadline.passed()) break;
    const std::size_t task = order[done];
    const Span window = window_among(fleet_.instance(), placements_, task);
    placements_[task] = fleet_.find(room_, task, window, {});
    fleet_.occupy(room_, task, placements_[task]);
  }
  list_left_out();
}

void LocalSearch::adopt(const Placements& placements) {
  placements_ = placements;
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    fleet_.occupy(room_, task, placements_[task]);
  }
  list_left_out();
}

void LocalSearch::list_left_out() {
  left_out_.clear();
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (!placements_[task].placed()) left_out_.push_back(task);
  }
}

// A task is near a time if the part of it that can move is.
Group LocalSearch::around(std::size_t centre, std::size_t count) {
  if (count >= tasks_.size()) return fleet_.instance().everything();
  const Task& middle = tasks_[centre];
  const Time start = middle.window.start +
                     static_cast<Time>(below(middle.latest_start() - middle.window.start + 1));
  const Time time = below(2) == 0 ? start : start + middle.runtime;

  std::vector<std::pair<Time, std::size_t>> nearest;
  nearest.reserve(tasks_.size());
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    const Span span = placements_[task].placed() ? placements_[task].span : tasks_[task].window;
    const Span core = fleet_.held_core(task);
    const Time gap = core.empty() ? distance(span, time)
                                  : std::min(distance({span.start, core.start}, time),
                                             distance({core.end, span.end}, time));
    // On a wide pool more tasks run at one time than a group holds.
    const Time chance = static_cast<Time>(gap == 0 ? below(tasks_.size()) : tasks_.size());
    const bool competes = (tasks_[task].pools & middle.pools) != 0;
    nearest.emplace_back(competes ? gap + chance : kNever, task);
  }
  for (const Group& related : {middle.before, middle.after}) {
    for (const std::size_t task : related) {
      nearest[task].first = -1;
    }
  }
  nearest[centre].first = -2;
  std::ranges::nth_element(nearest, nearest.begin() + static_cast<std::ptrdiff_t>(count));
  Group group(count);
  std::ranges::copy(nearest | std::views::take(count) | std::views::values, group.begin());
  std::ranges::sort(group);
  return group;
}

Group LocalSearch::trouble_spot(std::size_t count) {
  return around(left_out_[below(left_out_.size())], count);
}

std::size_t LocalSearch::some_group_size() {
  return kSmallestGroup << below(kGroupDoublings);
}

LocalSearch::Cost LocalSearch::cost_of(const Group& group) const {
  Cost cost;
  for (const std::size_t task : group) {
    if (!placements_[task].placed()) cost.left_out += weights_[task];
    if (!hastening_) continue;
    cost.pieces += std::ssize(placements_[task].pieces);
    cost.ends += placements_[task].span.end;
  }
  return cost;
}

Taste LocalSearch::some_taste() {
  return {static_cast<Taste::Pieces>(below(3)), below(room_.size())};
}

// A task's rank passes to those that it follows, so that they stay ahead of it.
void LocalSearch::sort_by_rank(Group& group) {
  if (has_dependencies_) {
    std::ranges::sort(group, std::greater());
    for (const std::size_t task : group) {
      for (const std::size_t earlier : tasks_[task].before) {
        ranks_[earlier] = std::min(ranks_[earlier], ranks_[task]);
      }
    }
  }
  std::ranges::sort(group, {}, [&](std::size_t task) { return std::pair(ranks_[task], task); });
}

// An interruptible task may need the gap that another leaves by starting later than it could.
Span LocalSearch::delayed(std::size_t task, Span window) {
  const Time tick = fleet_.instance().tick;
  const Time ticks = std::max<Time>(window.length() - tasks_[task].runtime, 0) / tick;
  window.start += tick * (below(2) == 0 ? ticks : static_cast<Time>(below(ticks + 1)));
  return window;
}

void LocalSearch::place(Room& room, const Group& order, bool varied) {
  for (const std::size_t task : order) {
    placements_[task].pool = Placement::kNowhere;
  }
  const bool all_alike = !varied || below(2) == 0;
  const bool delays = varied && has_interruptions_ && below(2) == 0;
  const Taste common = varied ? some_taste() : Taste{};
  for (const std::size_t task : order) {
    const Span window = window_among(fleet_.instance(), placements_, task);
    const Taste taste = all_alike ? common : some_taste();
    if (delays && below(4) == 0)
      placements_[task] = fleet_.find(room, task, delayed(task, window), taste);
    if (!placements_[task].placed()) placements_[task] = fleet_.find(room, task, window, taste);
    fleet_.occupy(room, task, placements_[task]);
  }
}

// Moves up those that are left out, and one more by chance, which breaks cycles.
void LocalSearch::promote(Group& order) {
  const std::size_t lucky = below(order.size());
  for (std::size_t place = 1; place < order.size(); ++place) {
    if (placements_[order[place]].placed() && place != lucky) continue;
    const auto from = order.begin() + static_cast<std::ptrdiff_t>(place);
    std::rotate(order.begin() + static_cast<std::ptrdiff_t>(below(place)), from, from + 1);
  }
  if (!has_dependencies_) return;
  for (std::size_t place = 0; place < order.size(); ++place) {
    ranks_[order[place]] = static_cast<Time>(place);
  }
  sort_by_rank(order);
}

Effort LocalSearch::rearrange(const Group& group, const Deadline& deadline) {
  Cost best_cost = cost_of(group);
  Placements best;
  for (const std::size_t task : group) {
    const Placement& placement = placements_[task];
    best.push_back(placement);
    fleet_.vacate(room_, task, placement);
    ranks_[task] = placement.placed() ? placement.span.start : tasks_[task].latest_start();
  }
  Group order = group;
  sort_by_rank(order);

  const Room around_group = clipped(room_, fleet_.instance().span_of(group));
  Room trial;
  int passes = 0;
  while (passes < (hastening_ ? kPassesToHasten : kPassesToRepair) && !deadline.passed()) {
    trial = around_group;
    place(trial, order, passes++ > 0 && has_choices_);
    // Moving among equals helps a repair on, but would only shuffle a finished schedule.
    if (const Cost cost = cost_of(group); hastening_ ? cost < best_cost : cost <= best_cost) {
      best_cost = cost;
      std::ranges::transform(group, best.begin(),
                             [&](std::size_t task) { return placements_[task]; });
      if (!hastening_ && cost.left_out == 0) break;
    }
    promote(order);
  }

  for (std::size_t member = 0; member < group.size(); ++member) {
    placements_[group[member]] = std::move(best[member]);
    fleet_.occupy(room_, group[member], placements_[group[member]]);
  }
  const Effort to_choose_group = std::ssize(tasks_) / 8;
  return (passes + 2) * std::ssize(group) * fleet_.effort_per_task() + to_choose_group;
}

void LocalSearch::repair(Effort effort, const Deadline& deadline) {
  hastening_ = false;
  while (effort > 0 && !complete() && !deadline.passed()) {
    const Group group = trouble_spot(some_group_size());
    effort -= rearrange(group, deadline);
    for (const std::size_t task : group) {
      if (!placements_[task].placed()) ++weights_[task];
    }
    list_left_out();
  }
}

void LocalSearch::hasten(Effort effort, const Deadline& deadline) {
  hastening_ = true;
  while (effort > 0 && !deadline.passed()) {
    Group waiting;
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      if (placements_[task].span.end > tasks_[task].earliest_end()) waiting.push_back(task);
    }
    if (waiting.empty()) return;
    const std::size_t centre = waiting[below(waiting.size())];
    effort -= rearrange(around(centre, some_group_size()), deadline);
  }
}

}  // namespace gputally::planning
