#include "optimise/planning/attempt.h"

#include <algorithm>

#include "base/core/parallel.h"
#include "optimise/planning/bounds.h"
#include "optimise/planning/exhaust.h"

namespace gputally::planning {
namespace {

constexpr Effort kFirstTurn = 1'000;
constexpr Effort kLongestTurn = 150'000;
constexpr Effort kWorthThreads = 4'000;
// Up to this many tasks, trying every order of them all may well succeed.
constexpr std::size_t kMostInWholeSearch = 40;
constexpr std::size_t kTroubleSpotSizes[] = {6, 10, 14, 18, 24};

std::vector<Time> ranks_of(const Instance& instance, std::size_t line, const Placements* hint) {
  std::vector<Time> ranks;
  for (const Task& task : instance.tasks) {
    if (line == 1) {
      ranks.push_back(task.latest_start());
    } else if (hint != nullptr && (*hint)[ranks.size()].placed()) {
      ranks.push_back(std::min((*hint)[ranks.size()].span.start, task.latest_start()));
    } else {
      // Where the work that can move is due: the end of a short task, the start of a long one.
      ranks.push_back(std::min(task.window.end, 2 * task.latest_start() - task.window.start));
    }
  }
  return ranks;
}

}  // namespace

Attempt::Attempt(const Instance& instance, Sizes sizes, const Placements* hint,
                 const Deadline& deadline)
    : instance_(instance),
      sizes_(std::move(sizes)),
      fleet_(instance, sizes_),
      lines_{LocalSearch(fleet_, 1), LocalSearch(fleet_, 2)} {
  const auto start = [&](std::size_t line) {
    lines_[line].place_by_rank(ranks_of(instance, line, hint), deadline);
  };
  on_both_lines(start, std::ssize(instance.tasks) * fleet_.effort_per_task());
}

void Attempt::on_both_lines(const std::function<void(std::size_t)>& work, Effort effort) {
  if (effort < kWorthThreads) {
    work(0);
    work(1);
  } else {
    parallel_for(lines_.size(), work);
  }
  if (found_by_order_ || std::ranges::any_of(lines_, &LocalSearch::complete)) {
    verdict_ = Verdict::fits;
  } else if (!without_order_.empty()) {
    verdict_ = Verdict::does_not_fit;
  }
}

void Attempt::look_for_overload(Effort effort, const Deadline& deadline) {
  if (!open()) return;
  overload_ = find_overload(instance_, sizes_, effort, deadline);
  if (overload_) verdict_ = Verdict::does_not_fit;
}

void Attempt::try_group(Group group, Effort effort, const Deadline& deadline) {
  slices_.reset();
  std::erase_if(group, [&](std::size_t task) { return instance_.tasks[task].interruptible; });
  Exhausted result = exhaust(fleet_, group, effort, deadline);
  if (result.verdict == Verdict::does_not_fit) without_order_ = group;
  if (result.verdict == Verdict::fits && group.size() == instance_.tasks.size()) {
    found_by_order_ = std::move(result.placements);
  }
}

void Attempt::try_whole(Effort effort, const Deadline& deadline) {
  try_group(instance_.everything(), effort, deadline);
  if (found_by_order_ || !without_order_.empty()) return;
  slices_ = Slices::of(fleet_);
  if (!slices_) return;
  const Instance& sliced = slices_->instance();
  const Exhausted result = exhaust(Fleet(sliced, sizes_), sliced.everything(), effort, deadline);
  if (result.verdict == Verdict::does_not_fit) without_order_ = sliced.everything();
  if (result.verdict == Verdict::fits) found_by_order_ = slices_->joined(result.placements);
}

void Attempt::try_every_order(Effort effort, const Deadline& deadline) {
  if (instance_.tasks.size() > kMostInWholeSearch || turns_ % 4 == 3) {
    const std::size_t size = kTroubleSpotSizes[spots_tried_++ % std::size(kTroubleSpotSizes)];
    try_group(lines_[1].trouble_spot(size), effort, deadline);
  } else if (spent_ >= 2 * spent_on_whole_) {
    // It starts afresh each time, so it runs seldom and gets all that has been spent so far.
    spent_on_whole_ = spent_;
    try_whole(spent_, deadline);
  }
}

void Attempt::take_turn(Effort effort, const Deadline& deadline) {
  spent_ += effort;
  const auto work = [&](std::size_t line) {
    if (line == 1) try_every_order(effort / 8, deadline);
    if (line == 0 || (!found_by_order_ && without_order_.empty())) {
      lines_[line].repair(line == 0 ? effort : effort - effort / 8, deadline);
    }
  };
  on_both_lines(work, effort);
  ++turns_;
}

void Attempt::search(Effort effort, const Deadline& deadline) {
  const Effort until = spent_ + effort;
  while (open() && spent_ < until && !deadline.passed()) {
    take_turn(std::clamp(spent_, kFirstTurn, kLongestTurn), deadline);
  }
}

const Placements& Attempt::placements() const {
  if (found_by_order_) return *found_by_order_;
  return lines_[lines_[1].left_out().size() < lines_[0].left_out().size() ? 1 : 0].placements();
}

Proof Attempt::proof(const Deadline& deadline) const {
  if (overload_) return *overload_;
  Proof proof =
      no_order_proof(slices_ ? slices_->instance() : instance_, sizes_, without_order_, deadline);
  if (slices_) proof.step = Duration(instance_.tick);
  return proof;
}

}  // namespace gputally::planning
