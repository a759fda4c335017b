#include "optimise/planning/planning.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/core/gpu_catalogue.h"
#include "base/core/spelling.h"
#include "base/core/text.h"
#include "optimise/planning/attempt.h"
#include "optimise/planning/goals.h"

namespace gputally::planning {
namespace {

constexpr std::size_t kFewTasks = 100;
constexpr Effort kBeforeThoroughBound = 600'000;
constexpr Effort kUnlimited = std::int64_t{1} << 60U;

// Empty pools. "A100" needs none of its own beside "A100-80GB", but it may want one.
std::vector<Pool> pools_for_models(const std::vector<Job>& jobs) {
  std::vector<Pool> pools;
  std::set<std::string_view> seen;
  for (const Job& job : jobs) {
    if (job.model.empty() || !seen.insert(job.model).second) continue;
    const auto is_same = [&](const Pool& pool) {
      return model_matches(job.model, pool.model) && model_matches(pool.model, job.model);
    };
    if (std::ranges::none_of(pools, is_same)) pools.push_back({.model = job.model});
    if (pools.size() > 64) break;
  }
  if (pools.empty()) pools.emplace_back();
  return pools;
}

Result<void> check_models(const Problem& problem) {
  const std::vector<Pool> named = pools_for_models(problem.jobs);
  const bool unnamed =
      std::ranges::any_of(problem.pools, [](const Pool& pool) { return pool.model.empty(); });
  if (named.size() < 2 || !unnamed) return {};
  const Job& second = *std::ranges::find(problem.jobs, named[1].model, &Job::model);
  return bad_input(
      printable(fmt::format("{}: \"{}\" needs {} and an earlier job needs {}, but the pool's cards "
                            "have no model",
                            second.place, second.name, named[1].model, named[0].model)),
      printable(fmt::format("Give the cards of each, as in --gpus {}=8 --gpus {}=4.",
                            named[0].model, named[1].model)));
}

Result<void> check_width(const Problem& problem, const Task& task) {
  const Job& job = problem.jobs[task.job];
  const std::string subject = fmt::format("{}: \"{}\" needs", job.place, printable(job.name));
  int widest = -1;
  std::vector<std::string> models;
  for (const Pool& pool : problem.pools) {
    if (suits(pool, job)) widest = std::max(widest, pool.gpus);
    models.push_back(pool.model);
  }
  if (widest < 0) {
    return bad_input(printable(fmt::format("{} {}, and the pool has only {}", subject, job.model,
                                           list_names(models))),
                     "Correct its model, or add such cards with --gpus MODEL=N.");
  }
  if (task.gpus() <= widest) return {};
  return bad_input(
      fmt::format("{} {} GPUs at once{}, which is wider than the pool of {}", subject, task.gpus(),
                  task.gpus() > job.gpus ? " in whole nodes" : "", widest),
      fmt::format("Give --gpus {} or more, or leave it out to find the fewest.", task.gpus()));
}

// Each node has a timeline of its own, and each job lists its nodes.
Result<void> check_nodes(const Problem& problem, const Instance& instance) {
  constexpr std::int64_t kMostNodes = 20'000;
  constexpr std::int64_t kMostNodesOfJobs = 200'000;
  if (problem.node_size == 0) return {};
  std::int64_t of_jobs = 0;
  for (const Task& task : instance.tasks) {
    of_jobs += task.nodes;
  }
  if (of_jobs <= kMostNodesOfJobs && total_gpus(problem.pools) / problem.node_size <= kMostNodes) {
    return {};
  }
  return bad_input("--node-size: the pool has over 20,000 nodes, or the jobs take over 200,000",
                   "Check the counts of GPUs, or plan without a node size.");
}

// The chain of tasks that overruns its time the most.
Proof too_short_proof(const Instance& instance) {
  const Task* task = &*std::ranges::max_element(
      instance.tasks, {}, [](const Task& one) { return one.earliest_end() - one.asked.end; });
  const Time end = task->asked.end;
  Proof proof{.kind = Proof::Kind::too_short, .jobs = {task->job}};
  while (task->window.start > task->asked.start) {
    const auto ends = [&](std::size_t earlier) { return instance.tasks[earlier].earliest_end(); };
    task = &instance.tasks[std::ranges::max(task->before, {}, ends)];
    proof.jobs.push_back(task->job);
  }
  std::ranges::reverse(proof.jobs);
  proof.interval = Span{task->asked.start, end}.interval();
  return proof;
}

class Planner {
 public:
  Planner(const Problem& problem, std::vector<Pool> pools, Instance instance)
      : problem_(problem), instance_(std::move(instance)), deadline_(problem.time_limit) {
    for (const Pool& pool : pools) {
      given_.push_back(pool.gpus);
      least_.push_back(instance_.in_whole_units(pool.at_least));
    }
    plan_.pools = std::move(pools);
  }

  Plan run() {
    const Placements at_once = started_at_once(instance_);
    const Sizes peaks = sizes_for(instance_, at_once);
    for (std::size_t pool = 0; pool < peaks.size(); ++pool) {
      plan_.gpus_if_started_at_once += std::max(peaks[pool], least_[pool]);
    }
    if (!instance_.narrow_windows()) {
      plan_impossible(at_once);
    } else if (problem_.pools.empty()) {
      plan_fewest(at_once);
    } else {
      plan_on_given(at_once);
    }
    return std::move(plan_);
  }

 private:
  void state(const Fewest& fewest) {
    plan_.min_gpus = total(fewest.sizes);
    plan_.min_gpus_by_pool = fewest.sizes;
    plan_.lower_bound = fewest.bound.total;
    plan_.bound_proof = fewest.bound.proof;
  }

  void accept(const Sizes& sizes, Placements placements, const Deadline& deadline) {
    plan_.verdict = Verdict::fits;
    if (!placements.empty()) {
      placements = finished_early(instance_, sizes, std::move(placements), deadline);
    }
    plan_.schedule = schedule_of(instance_, placements);
  }

  void plan_fewest(const Placements& at_once) {
    Fewest fewest = fewest_gpus(instance_, least_, at_once, deadline_.share(0.98));
    state(fewest);
    for (std::size_t pool = 0; pool < fewest.sizes.size(); ++pool) {
      plan_.pools[pool].gpus = fewest.sizes[pool];
    }
    // The schedule is there to show that the cards do, so only one that people read is polished.
    if (instance_.tasks.size() <= kFewTasks) {
      fewest.placements = hastened(instance_, fewest.sizes, fewest.placements, deadline_);
    }
    plan_.verdict = Verdict::fits;
    plan_.schedule = schedule_of(instance_, fewest.placements);
  }

  void offer(const Sizes& sizes, const Placements& placements, bool smallest) {
    Remedy remedy{.smallest = smallest, .schedule = schedule_of(instance_, placements)};
    for (std::size_t pool = 0; pool < sizes.size(); ++pool) {
      remedy.more_gpus.push_back(std::max(sizes[pool] - given_[pool], 0));
    }
    for (std::size_t task = 0; task < placements.size(); ++task) {
      const Move move{instance_.tasks[task].job, from_unix_ms(placements[task].span.end)};
      if (move.deadline > problem_.jobs[move.job].deadline) remedy.moves.push_back(move);
    }
    std::ranges::sort(remedy.moves, {}, &Move::job);
    plan_.remedies.push_back(std::move(remedy));
  }

  void offer_later_deadlines(const Attempt& attempt, const Deadline& deadline) {
    const std::vector<std::size_t> suspects =
        plan_.proof ? plan_.proof->jobs : std::vector<std::size_t>();
    const auto later = postponed(instance_, given_, attempt.placements(), suspects, deadline);
    if (!later) return;
    offer(given_, later->placements, later->smallest && attempt.verdict() == Verdict::does_not_fit);
    if (!plan_.remedies.back().moves.empty()) return;
    plan_.remedies.clear();
    found_late_ = later->placements;
  }

  void decide(Attempt& attempt, const Deadline& deadline) const {
    attempt.look_for_overload(kQuickBound, deadline);
    attempt.search(kBeforeThoroughBound, deadline);
    attempt.look_for_overload(kThoroughBound, deadline.share(0.2));
    attempt.search(kUnlimited, deadline);
  }

  // True if the `lost` tasks need not wait for cards.
  bool offer_on_given(const Group& lost) {
    Attempt attempt(instance_, given_, nullptr, deadline_);
    decide(attempt, deadline_.share(0.3));
    if (attempt.verdict() == Verdict::fits) {
      offer(given_, finished_early(instance_, given_, attempt.placements(), deadline_), true);
      return true;
    }
    const Deadline deadline = deadline_.share(0.5);
    if (const auto waited = with_lost_ones_last(instance_, given_, lost, deadline)) {
      offer(given_, *waited, false);
    } else if (const auto later =
                   postponed(instance_, given_, attempt.placements(), {}, deadline)) {
      offer(given_, later->placements, false);
    }
    return false;
  }

  // No cards help until the deadlines leave each job its runtime, so every remedy starts there.
  void plan_impossible(const Placements& at_once) {
    plan_.verdict = Verdict::does_not_fit;
    plan_.proof = too_short_proof(instance_);
    Group lost = instance_.everything();
    std::erase_if(lost, [&](std::size_t task) {
      return instance_.tasks[task].earliest_end() <= instance_.tasks[task].asked.end;
    });
    for (const std::size_t task : lost) {
      instance_.tasks[task].asked.end = instance_.tasks[task].earliest_end();
    }
    instance_.narrow_windows();
    if (!problem_.pools.empty() && (offer_on_given(lost) || !problem_.seeks_fewest)) return;
    const Fewest fewest = fewest_gpus(instance_, given_, at_once, deadline_);
    offer(fewest.sizes, fewest.placements, total(fewest.sizes) == fewest.bound.total);
  }

  [[nodiscard]] bool within_given(const Sizes& sizes) const {
    return std::ranges::equal(sizes, given_, std::less_equal());
  }

  void plan_on_given(const Placements& at_once) {
    Attempt attempt(instance_, given_, nullptr, deadline_);
    decide(attempt, deadline_.share(0.6));
    plan_.verdict = attempt.verdict();
    if (plan_.verdict == Verdict::does_not_fit) plan_.proof = attempt.proof(deadline_.share(0.2));
    if (plan_.verdict != Verdict::fits) offer_later_deadlines(attempt, deadline_.share(0.4));

    const Placements* fitting = plan_.verdict == Verdict::fits ? &attempt.placements() : nullptr;
    if (found_late_) fitting = &*found_late_;
    if (fitting != nullptr) {
      accept(given_, *fitting, deadline_.share(problem_.seeks_fewest ? 0.4 : 1));
    }
    if (!problem_.seeks_fewest) return;

    const bool one_pool = given_.size() == 1;
    Fewest fewest = fewest_gpus(instance_, least_, fitting != nullptr ? *fitting : at_once,
                                deadline_.share(one_pool || fitting != nullptr ? 1 : 0.5));
    reconcile(fewest);
    state(fewest);
    if (plan_.verdict == Verdict::fits) return;
    // The fewest in all may take cards from one model, and those are already there.
    if (!one_pool) fewest = fewest_gpus(instance_, given_, fewest.placements, deadline_);
    offer(fewest.sizes, fewest.placements, total(fewest.sizes) == fewest.bound.total);
    std::ranges::reverse(plan_.remedies);
  }

  // Each of the two searches may have settled what the other could not.
  void reconcile(Fewest& fewest) {
    if (plan_.verdict == Verdict::unknown && within_given(fewest.sizes)) {
      plan_.remedies.clear();
      accept(given_, fewest.placements, deadline_);
    }
    // With several pools, the fewest cards in all may be divided in another way.
    if (given_.size() > 1) return;
    const std::optional<Proof>& bound = fewest.bound.proof;
    if (plan_.verdict == Verdict::unknown && bound && bound->gpus >= total(given_)) {
      plan_.verdict = Verdict::does_not_fit;
      plan_.proof = bound;
    }
    const int next_unit = (given_.front() / instance_.unit() + 1) * instance_.unit();
    if (plan_.verdict == Verdict::does_not_fit && fewest.bound.total < next_unit) {
      fewest.bound = {{next_unit}, next_unit, plan_.proof};
    }
  }

  const Problem& problem_;
  Instance instance_;
  Deadline deadline_;
  Sizes given_;
  Sizes least_;
  Plan plan_;
  std::optional<Placements> found_late_;  // The search for a remedy found that none is needed.
};

}  // namespace

int total_gpus(const std::vector<Pool>& pools) {
  int gpus = 0;
  for (const Pool& pool : pools) {
    gpus += pool.gpus;
  }
  return gpus;
}

Result<Plan> plan(const Problem& problem) {
  std::vector<Pool> pools = problem.pools.empty() ? pools_for_models(problem.jobs) : problem.pools;
  TRY(check_models(problem));
  Instance instance = TRY(instance_of(problem.jobs, pools, problem.node_size));
  TRY(check_nodes(problem, instance));
  for (const Task& task : instance.tasks) {
    if (!problem.pools.empty()) TRY(check_width(problem, task));
  }
  return Planner(problem, std::move(pools), std::move(instance)).run();
}

}  // namespace gputally::planning
