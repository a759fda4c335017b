// The goals that move deadlines: all of them earlier to finish soon, or a few later to fit at all.
#include <algorithm>
#include <functional>

#include "optimise/planning/attempt.h"
#include "optimise/planning/goals.h"

namespace gputally::planning {
namespace {

constexpr Effort kEffortPerTrial = 60'000;
// So few tasks that a longer search is likely to be exhaustive.
constexpr std::size_t kFewTasks = 10;
constexpr Effort kEffortPerSmallTrial = 1'000'000;
constexpr Effort kEffortToHastenEach = 2'000;
constexpr Effort kMostEffortToHasten = 500'000;
constexpr std::size_t kMostSuspects = 24;
constexpr std::size_t kMostMovesTrimmed = 40;

// Tries an instance with other deadlines, and keeps the last schedule that fitted.
class Trials {
 public:
  using Change = std::function<void(Instance&, Time)>;

  Trials(const Sizes& sizes, Placements known, const Deadline& deadline)
      : sizes_(sizes), best_(std::move(known)), deadline_(deadline) {}

  [[nodiscard]] const Placements& best() const { return best_; }
  // Whether every trial that failed was refuted.
  [[nodiscard]] bool certain() const { return certain_; }

  bool fits(Instance instance, const Change& change, Time time) {
    change(instance, time);
    if (!instance.narrow_windows()) return false;
    if (deadline_.passed()) return certain_ = false;
    Attempt attempt(instance, sizes_, &best_, deadline_);
    attempt.look_for_overload(kQuickBound / 4, deadline_);
    const bool few = instance.tasks.size() <= kFewTasks;
    attempt.search(few ? kEffortPerSmallTrial : kEffortPerTrial, deadline_);
    if (attempt.open()) certain_ = false;
    if (attempt.verdict() != Verdict::fits) return false;
    best_ = attempt.placements();
    return true;
  }

  // Seeks the earliest time after `fails` that fits. `reached` tells it of the best schedule.
  void bisect(const Instance& instance, const Change& change, Time fails,
              const std::function<Time()>& reached) {
    while (reached() - fails > instance.tick) {
      if (deadline_.passed()) {
        certain_ = false;
        return;
      }
      const Time middle =
          fails + std::max<Time>((reached() - fails) / instance.tick / 2, 1) * instance.tick;
      if (!fits(instance, change, middle)) fails = middle;
    }
  }

 private:
  const Sizes& sizes_;
  Placements best_;
  const Deadline& deadline_;
  bool certain_ = true;
};

Time last_end(const Placements& placements) {
  return std::ranges::max_element(placements, {}, [](const auto& one) { return one.span.end; })
      ->span.end;
}

void end_all_by(Instance& instance, Time time) {
  for (Task& task : instance.tasks) {
    task.asked.end = std::min(task.asked.end, time);
  }
}

Trials::Change deadline_of(std::size_t task) {
  return [task](Instance& instance, Time time) { instance.tasks[task].asked.end = time; };
}

// Places the tasks that are left out, and all that follow them, as soon as there is room.
std::optional<Placements> completed_late(const Instance& instance, const Sizes& sizes,
                                         Placements placements) {
  const Fleet fleet(instance, sizes, Fleet::Cores::not_held);
  Room room = fleet.empty_room();
  Group late;
  for (std::size_t task = 0; task < placements.size(); ++task) {
    for (const std::size_t earlier : instance.tasks[task].before) {
      if (!placements[earlier].placed()) placements[task] = {};
    }
    fleet.occupy(room, task, placements[task]);
    if (!placements[task].placed()) late.push_back(task);
  }
  for (const std::size_t task : late) {
    const Span window{window_among(instance, placements, task).start, kNever / 2};
    placements[task] = fleet.find(room, task, window, {.pieces = Taste::Pieces::earliest});
    if (!placements[task].placed()) return std::nullopt;
    fleet.occupy(room, task, placements[task]);
  }
  return placements;
}

Group late_tasks(const Instance& instance, const Placements& placements) {
  Group late = instance.everything();
  std::erase_if(late, [&](std::size_t task) {
    return placements[task].span.end <= instance.tasks[task].asked.end;
  });
  return late;
}

// After the last deadline and the last change in what others take, waiting gains nothing.
Time horizon_of(const Instance& instance) {
  Time horizon = instance.span_of(instance.everything()).end;
  for (const Steps& taken : instance.taken) {
    horizon = std::max(horizon, taken.back().from);
  }
  return horizon;
}

// The suspect whose deadline, moved alone, needs to move least.
std::optional<Postponed> one_moved(const Instance& instance, const Sizes& sizes,
                                   const Placements& hint, const Group& suspects,
                                   const Deadline& deadline) {
  Trials trials(sizes, hint, deadline);
  const Time horizon = horizon_of(instance);
  std::optional<Time> least_move;
  for (const std::size_t task : suspects) {
    const Time due = instance.tasks[task].asked.end;
    const Time limit =
        least_move ? due + *least_move - instance.tick : horizon + instance.tasks[task].runtime;
    if (limit <= due || !trials.fits(instance, deadline_of(task), limit)) continue;
    const auto reached = [&] { return trials.best()[task].span.end; };
    trials.bisect(instance, deadline_of(task), due, reached);
    least_move = reached() - due;
  }
  if (!least_move) return std::nullopt;
  return Postponed{trials.best(), trials.certain()};
}

// Takes back each move that the others make needless, and shortens the rest.
Placements trimmed(const Instance& instance, const Sizes& sizes, Placements known,
                   const Deadline& deadline) {
  const Group late = late_tasks(instance, known);
  if (late.size() > kMostMovesTrimmed) return known;
  Trials trials(sizes, std::move(known), deadline);
  const auto as_moved = [&] {
    Instance moved = instance;
    for (const std::size_t task : late_tasks(instance, trials.best())) {
      moved.tasks[task].asked.end = trials.best()[task].span.end;
    }
    return moved;
  };
  for (const std::size_t task : late) {
    trials.fits(as_moved(), deadline_of(task), instance.tasks[task].asked.end);
  }
  for (const std::size_t task : late) {
    trials.bisect(as_moved(), deadline_of(task), instance.tasks[task].asked.end,
                  [&] { return trials.best()[task].span.end; });
  }
  return trials.best();
}

Group tasks_of_jobs(const Instance& instance, const std::vector<std::size_t>& jobs) {
  Group task_of_job(instance.tasks.size());
  for (std::size_t task = 0; task < instance.tasks.size(); ++task) {
    task_of_job[instance.tasks[task].job] = task;
  }
  Group tasks;
  for (const std::size_t job : jobs) {
    tasks.push_back(task_of_job[job]);
  }
  return tasks;
}

// Those that were late, those that the proof names, and then the rest.
Group likeliest(const Instance& instance, const Group& late, const Group& named) {
  Group chosen;
  for (const Group& group :
       {late.size() > kMostSuspects / 2 ? Group() : late, named,
        instance.tasks.size() > kMostSuspects ? Group() : instance.everything()}) {
    for (const std::size_t task : group) {
      if (chosen.size() == kMostSuspects) break;
      if (std::ranges::count(chosen, task) == 0) chosen.push_back(task);
    }
  }
  return chosen;
}

}  // namespace

Placements hastened(const Instance& instance, const Sizes& sizes, const Placements& known,
                    const Deadline& deadline) {
  const Fleet fleet(instance, sizes);
  // In the order of their starts, all move as early as the others let them.
  std::vector<Time> starts;
  for (const Placement& placement : known) {
    starts.push_back(placement.span.start);
  }
  LocalSearch shifted(fleet, 1);
  shifted.place_by_rank(std::move(starts), deadline);
  LocalSearch search(fleet, 1);
  search.adopt(shifted.complete() ? shifted.placements() : known);
  search.hasten(std::min(kEffortToHastenEach * std::ssize(known), kMostEffortToHasten), deadline);
  return search.placements();
}

Placements finished_early(const Instance& instance, const Sizes& sizes, Placements known,
                          const Deadline& deadline) {
  const Deadline for_last_end = deadline.share(0.7);
  Trials trials(sizes, std::move(known), for_last_end);
  const Time soonest = std::ranges::max(instance.tasks, {}, &Task::earliest_end).earliest_end();
  const auto reached = [&] { return last_end(trials.best()); };
  if (reached() > soonest && !trials.fits(instance, end_all_by, soonest)) {
    trials.bisect(instance, end_all_by, soonest, reached);
  }
  Instance tight = instance;
  end_all_by(tight, reached());
  tight.narrow_windows();
  return hastened(tight, sizes, trials.best(), deadline);
}

std::optional<Placements> with_lost_ones_last(const Instance& instance, const Sizes& sizes,
                                              const Group& lost, const Deadline& deadline) {
  Time end = horizon_of(instance);
  for (const std::size_t task : lost) {
    end += instance.tasks[task].runtime;
  }
  const auto let_wait = [&](Instance& changed, Time time) {
    for (const std::size_t task : lost) {
      changed.tasks[task].asked.end = time;
    }
  };
  Trials trials(sizes, Placements(instance.tasks.size()), deadline);
  if (!trials.fits(instance, let_wait, end)) return std::nullopt;
  return trimmed(instance, sizes, trials.best(), deadline);
}

std::optional<Postponed> postponed(const Instance& instance, const Sizes& sizes,
                                   const Placements& partial,
                                   const std::vector<std::size_t>& suspects,
                                   const Deadline& deadline) {
  std::optional<Placements> several = completed_late(instance, sizes, partial);
  const Group late = several ? late_tasks(instance, *several) : Group();
  if (several && late.empty()) return Postponed{*std::move(several)};
  const Group chosen = likeliest(instance, late, tasks_of_jobs(instance, suspects));
  std::optional<Postponed> one =
      one_moved(instance, sizes, several.value_or(partial), chosen, deadline.share(0.6));
  if (one) {
    one->smallest = one->smallest && chosen.size() == instance.tasks.size();
    return one;
  }
  if (!several) return std::nullopt;
  return Postponed{trimmed(instance, sizes, *std::move(several), deadline)};
}

}  // namespace gputally::planning
