#include <numeric>

#include "app/plan/views.h"
#include "app/plan/words.h"
#include "app/queries/json_parts.h"

namespace gputally::plan {
namespace {

using planning::Proof;
using queries::Json;
using queries::rounded;
using queries::text_or_null;

Json count_or_null(std::optional<int> count) {
  return count ? Json(*count) : Json();
}

Json schedule_json(const Planned& planned, const planning::Schedule& schedule) {
  Json runs = Json::array();
  for (const planning::Run& run : schedule) {
    const planning::Job& job = planned.problem.jobs[run.job];
    Json entry{{"job", job.name},
               {"start", rfc3339(run.time.start)},
               {"end", rfc3339(run.time.end)},
               {"gpus", job.gpus},
               {"model", text_or_null(planned.plan.pools[run.pool].model)}};
    if (!run.nodes.empty()) entry["nodes"] = run.nodes;
    runs.push_back(std::move(entry));
  }
  return runs;
}

std::string_view name_of(Proof::Kind kind) {
  if (kind == Proof::Kind::overload) return "overload";
  return kind == Proof::Kind::too_short ? "too-short" : "no-order";
}

Json proof_json(const Planned& planned, const std::optional<Proof>& proof) {
  if (!proof) return nullptr;
  Json document{{"kind", name_of(proof->kind)}, {"text", proof_words(planned, *proof)}};
  document.update(queries::interval_json(proof->interval));
  Json jobs = Json::array();
  for (const std::size_t job : proof->jobs) {
    jobs.push_back(planned.problem.jobs[job].name);
  }
  document["jobs"] = std::move(jobs);
  if (proof->kind == Proof::Kind::too_short) return document;
  Json models = Json::array();
  for (const std::size_t pool : proof->pools) {
    models.push_back(text_or_null(planned.plan.pools[pool].model));
  }
  document["gpus"] = proof->gpus;
  document["models"] = std::move(models);
  if (proof->kind != Proof::Kind::overload) return document;
  document["gpu_hours_needed"] = rounded(proof->needed_gpu_hours, 9);
  document["gpu_hours_available"] = rounded(proof->available_gpu_hours, 9);
  document["block"] = proof->block;
  return document;
}

Json remedy_json(const Planned& planned, const planning::Remedy& remedy) {
  Json moves = Json::array();
  for (const planning::Move& move : remedy.moves) {
    const planning::Job& job = planned.problem.jobs[move.job];
    const std::chrono::duration<double> by = move.deadline - job.deadline;
    moves.push_back(
        {{"job", job.name}, {"deadline", rfc3339(move.deadline)}, {"by_seconds", by.count()}});
  }
  return {{"text", remedy_words(planned, remedy)},
          {"more_gpus", std::accumulate(remedy.more_gpus.begin(), remedy.more_gpus.end(), 0)},
          {"more_gpus_by_pool", remedy.more_gpus},
          {"deadlines", std::move(moves)},
          {"smallest", remedy.smallest},
          {"schedule", schedule_json(planned, remedy.schedule)}};
}

Json pools_json(const planning::Plan& plan) {
  Json pools = Json::array();
  for (std::size_t pool = 0; pool < plan.pools.size(); ++pool) {
    pools.push_back({{"model", text_or_null(plan.pools[pool].model)},
                     {"gpus", plan.pools[pool].gpus},
                     {"min_gpus", plan.min_gpus ? Json(plan.min_gpus_by_pool[pool]) : Json()}});
    for (const planning::Taken& taken : plan.pools[pool].taken) {
      Json& steps = pools.back()["held_by_others"];
      if (!steps.empty() && steps.back()["gpus"] == taken.gpus) continue;
      const Json from = taken.from == kDistantPast ? Json() : Json(rfc3339(taken.from));
      steps.push_back({{"from", from}, {"gpus", taken.gpus}});
    }
  }
  return pools;
}

}  // namespace

std::string json_of(const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  Json remedies = Json::array();
  for (const planning::Remedy& remedy : plan.remedies) {
    remedies.push_back(remedy_json(planned, remedy));
  }
  const int gpus = planning::total_gpus(plan.pools);
  const bool no_pool = planned.problem.pools.empty() && !plan.min_gpus;
  const int node_size = planned.problem.node_size;
  Json document{
      {"verdict", name_of(plan.verdict)},
      {"gpus", no_pool ? Json() : Json(gpus)},
      {"min_gpus", count_or_null(plan.min_gpus)},
      {"lower_bound", count_or_null(plan.lower_bound)},
      {"gpus_if_started_at_once", plan.gpus_if_started_at_once},
      {"optimal", plan.min_gpus && plan.min_gpus == plan.lower_bound},
      {"finish", plan.schedule.empty() ? Json() : Json(rfc3339(finish_of(plan.schedule)))},
      {"jobs", planned.problem.jobs.size()},
      {"node_size", node_size > 0 ? Json(node_size) : Json()},
      {"simulated", planned.view.simulated},
      {"notes", planned.notes},
      {"pools", pools_json(plan)},
      {"proof", proof_json(planned, plan.proof)},
      {"lower_bound_proof", proof_json(planned, plan.bound_proof)}};
  document["remedies"] = std::move(remedies);
  document["schedule"] = schedule_json(planned, plan.schedule);
  return queries::dumped(document);
}

}  // namespace gputally::plan
