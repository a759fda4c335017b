#include "app/memo/batch.h"

#include <algorithm>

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

}  // namespace

Result<void> plan_batches(const Request& request, std::size_t preferred, const Calendar& calendar,
                          std::vector<Pool>& pools) {
  if (request.jobs.empty()) return {};
  // All pools are planned at once, as a job may follow one that runs on other cards.
  planning::Problem problem{.jobs = request.jobs, .time_limit = request.usage.settings.time_limit};
  for (planning::Job& job : problem.jobs) {
    Pool& pool = pools[pool_for(job, preferred, pools)];
    if (!pool.batch) pool.batch = {.cards_left = std::max(0, pool.cards - pool.demand)};
    ++pool.batch->jobs;
    job.model = model_of(pool);
  }
  const plan::Planned planned{problem, TRY(planning::plan(problem)), calendar};
  const planning::Plan& found = planned.plan;

  for (Pool& pool : pools) {
    if (!pool.batch) continue;
    capacity::Batch& batch = *pool.batch;
    if (!found.min_gpus) {
      batch.proof = plan::proof_words(planned, *found.proof);
      continue;
    }
    const int cards = std::ranges::find(found.pools, model_of(pool), &planning::Pool::model)->gpus;
    batch.cards_needed = cards;
    batch.lower_bound = std::max(0, cards - (*found.min_gpus - *found.lower_bound));
    if (found.pools.size() > 1) continue;
    batch.cards_if_started_at_once = found.gpus_if_started_at_once;
    if (found.bound_proof && batch.lower_bound > batch.cards_left) {
      batch.proof = plan::proof_words(planned, *found.bound_proof);
    }
  }
  return {};
}

}  // namespace gputally::memo
