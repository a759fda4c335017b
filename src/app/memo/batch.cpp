#include "app/memo/batch.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "app/plan/pools.h"
#include "app/plan/words.h"
#include "base/core/gpu_catalogue.h"

namespace gputally::memo {
namespace {

using capacity::Pool;

std::size_t pool_for(const planning::Job& job, std::size_t preferred, std::vector<Pool>& pools) {
  const auto suits = [&](const Pool& pool) { return model_matches(job.model, pool.model); };
  if (job.model.empty() || suits(pools[preferred])) return preferred;
  const auto found = std::ranges::find_if(pools, suits);
  if (found != pools.end()) return found - pools.begin();
  pools.push_back({.model = job.model, .observed = 1});
  return pools.size() - 1;
}

// The planner takes an empty model for any.
std::string model_of(const Pool& pool) {
  return pool.model.empty() ? "unnamed" : pool.model;
}

// What other work needed in each hour of the history.
std::map<Instant, int> others_of(const Pool& pool) {
  std::map<Instant, int> others;
  for (const capacity::Hour& hour : pool.hours) {
    const double cards = std::ceil(hour.needed + hour.unknown - 1e-4);
    others[hour.start] = static_cast<int>(std::clamp<double>(cards, 0, pool.demand));
  }
  return others;
}

bool has_troughs(const Pool& pool) {
  const auto is_trough = [&](const auto& hour) { return hour.second < pool.demand; };
  return pool.batch && std::ranges::any_of(others_of(pool), is_trough);
}

// The fewest cards that a plan found for a pool, and the fewest that it did not rule out.
std::pair<int, int> range_of(const Pool& pool, const planning::Plan& found) {
  const auto place = std::ranges::find(found.pools, model_of(pool), &planning::Pool::model);
  const int cards = found.min_gpus_by_pool[place - found.pools.begin()];
  return {cards, std::max(0, cards - (*found.min_gpus - *found.lower_bound))};
}

// Sets what the jobs add to the peak, from a plan whose count includes `others` cards.
void note_peak(const plan::Planned& planned, int others, Pool& pool) {
  const planning::Plan& found = planned.plan;
  capacity::Batch& batch = *pool.batch;
  const auto [cards, bound] = range_of(pool, found);
  batch.above_peak = std::clamp(cards - others, 0, *batch.cards_needed);
  const int least = std::clamp(bound - others, 0, batch.above_peak);
  batch.unproven = batch.above_peak - least;
  const bool is_short = found.pools.size() == 1 && found.bound_proof && least > batch.cards_left;
  batch.proof = is_short ? plan::proof_words(planned, *found.bound_proof) : "";
}

// As if the jobs had cards of their own.
void note_alone(const plan::Planned& planned, Pool& pool) {
  const planning::Plan& found = planned.plan;
  capacity::Batch& batch = *pool.batch;
  if (!found.min_gpus) {
    batch.proof = plan::proof_words(planned, *found.proof);
    return;
  }
  std::tie(batch.cards_needed, batch.lower_bound) = range_of(pool, found);
  if (found.pools.size() == 1) batch.cards_if_started_at_once = found.gpus_if_started_at_once;
  note_peak(planned, 0, pool);
}

// Cards that serve by day can run jobs by night, and buying for both would count them twice.
Result<void> plan_in_troughs(planning::Problem problem, const Calendar& calendar,
                             std::vector<Pool>& pools) {
  const Interval horizon = plan::horizon_of(problem.jobs);
  for (const Pool& pool : pools) {
    if (!pool.batch) continue;
    planning::Pool& shared = problem.pools.emplace_back();
    if (!pool.hours.empty()) shared = plan::pool_beside(others_of(pool), horizon, calendar);
    shared.model = model_of(pool);
    shared.gpus = pool.demand + *pool.batch->cards_needed;
  }
  const plan::Planned planned{problem, TRY(planning::plan(problem)), calendar};
  for (Pool& pool : pools) {
    if (pool.batch) note_peak(planned, pool.demand, pool);
  }
  return {};
}

}  // namespace

Result<void> plan_batches(const Request& request, std::size_t preferred,
                          const std::vector<Pool>& without_past_jobs, const Calendar& calendar,
                          std::vector<Pool>& pools) {
  if (request.jobs.empty()) return {};
  // All pools are planned at once, as a job may follow one that runs on other cards.
  planning::Problem problem{.jobs = request.jobs, .time_limit = request.usage.settings.time_limit};
  for (planning::Job& job : problem.jobs) {
    const std::size_t index = pool_for(job, preferred, pools);
    Pool& pool = pools[index];
    if (!pool.batch && index < without_past_jobs.size()) {
      const capacity::Queue queue = pool.queue;
      pool = without_past_jobs[index];
      pool.queue = queue;
    }
    if (!pool.batch) pool.batch = {.cards_left = std::max(0, pool.cards - pool.demand)};
    ++pool.batch->jobs;
    job.model = model_of(pool);
  }

  const bool plans_twice = std::ranges::any_of(pools, has_troughs);
  if (plans_twice) problem.time_limit /= 2;
  const plan::Planned alone{problem, TRY(planning::plan(problem)), calendar};
  for (Pool& pool : pools) {
    if (pool.batch) note_alone(alone, pool);
  }
  if (!plans_twice || !alone.plan.min_gpus) return {};
  return plan_in_troughs(std::move(problem), calendar, pools);
}

}  // namespace gputally::memo
