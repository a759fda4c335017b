#include "optimise/loadtest/judge.h"

#include <algorithm>
#include <limits>
#include <tuple>

namespace gputally::loadtest {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Other tools save only some percentiles. A p99 within the limit still shows that p90 is.
std::optional<bool> settled_by_others(const Summary& summary, const Objective& objective) {
  if (!objective.percentile) return std::nullopt;
  for (const auto& [percentile, value] : summary.percentiles) {
    const bool met = objective.met_by(value);
    if (met == (percentile > *objective.percentile)) return met;
  }
  return std::nullopt;
}

std::optional<double> error_share(const Stage& stage, bool asked_for) {
  if (stage.requests() == 0) return std::nullopt;
  const std::int64_t errors = stage.failed + stage.unfinished - (asked_for ? 0 : stage.cut_off);
  return static_cast<double>(errors) / static_cast<double>(stage.requests());
}

Check check(const Stage& stage, const Objective& objective, bool asked_for) {
  Check result{.objective = objective, .value = stage.quality};
  if (objective.metric == Metric::errors) result.value = error_share(stage, asked_for);
  if (is_timing(objective.metric)) {
    const Summary& summary = stage.timings[objective.metric];
    result.value = summary.at(objective.percentile);
    result.met = settled_by_others(summary, objective);
  }
  if (result.value) result.met = objective.met_by(*result.value);
  return result;
}

// How many times over its allowance a missed objective is. What is unknown ranks last.
double excess(const Check& missed) {
  if (!missed.value) return missed.met ? 1 : 0;
  const bool inverted = missed.objective.metric == Metric::quality;
  const double allowed = inverted ? 1 - missed.objective.limit : missed.objective.limit;
  return allowed > 0 ? (inverted ? 1 - *missed.value : *missed.value) / allowed : kInfinity;
}

std::optional<std::size_t> best_of(const std::vector<Stage>& stages,
                                   const std::vector<Verdict>& verdicts) {
  double lowest_failure = kInfinity;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    if (stages[index].scout || verdicts[index].passed()) continue;
    lowest_failure = std::min(lowest_failure, stages[index].load());
  }
  const auto rank = [&](std::size_t index) {
    return std::tuple(!stages[index].scout, stages[index].achieved_rate);
  };
  std::optional<std::size_t> best;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    const bool overruled = stages[index].scout && stages[index].load() >= lowest_failure;
    if (!verdicts[index].passed() || overruled) continue;
    if (!best || rank(index) > rank(*best)) best = index;
  }
  return best;
}

std::optional<std::size_t> limiting_of(const std::vector<Stage>& stages, const Conclusion& so_far) {
  const double passed = so_far.best ? stages[*so_far.best].load() : -1;
  const auto rank = [&](std::size_t index) {
    return std::tuple(stages[index].offered_rate.value_or(kInfinity), stages[index].scout,
                      stages[index].achieved_rate);
  };
  std::optional<std::size_t> limiting;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    // An overloaded closed loop may achieve less than the best stage did.
    const bool above = stages[index].offered_rate.value_or(kInfinity) > passed;
    if (so_far.verdicts[index].passed() || !above) continue;
    if (!limiting || rank(index) < rank(*limiting)) limiting = index;
  }
  return limiting;
}

// A queue that keeps growing breaks any limit on waiting in the end. Where a longer queue has shown
// which, that objective is the one that binds.
std::string binding_of(const std::vector<Stage>& stages, const Conclusion& so_far) {
  const std::string& missed = so_far.verdicts[*so_far.limiting].missed.front();
  for (std::size_t index = 0; missed == kGrowingQueue && index < stages.size(); ++index) {
    if (!stages[index].queue_grows) continue;
    for (const Check& one : so_far.verdicts[index].checks) {
      const Metric metric = one.objective.metric;
      const bool waits =
          metric == Metric::ttft || metric == Metric::ttfc || metric == Metric::latency;
      if (waits && one.met == false) return one.objective.text;
    }
  }
  return missed;
}

}  // namespace

Verdict judge(const Stage& stage, const Objectives& objectives) {
  Verdict verdict;
  std::vector<Check> missed;
  for (const Objective& objective : with_error_limit(objectives)) {
    const bool asked_for = verdict.checks.size() < objectives.size();
    verdict.checks.push_back(check(stage, objective, asked_for));
    if (verdict.checks.back().met != true) missed.push_back(verdict.checks.back());
  }
  std::ranges::stable_sort(missed, std::greater(), excess);
  for (const Check& one : missed) {
    verdict.missed.push_back(one.objective.text);
  }
  if (stage.queue_grows) verdict.missed.emplace_back(kGrowingQueue);
  if (stage.fell_behind) verdict.missed.emplace_back(kFellBehind);
  verdict.sender_saturated = stage.fell_behind && stage.source.empty() && stage.held_back == 0;
  return verdict;
}

Conclusion conclude(const std::vector<Stage>& stages, const Objectives& objectives) {
  Conclusion conclusion;
  for (const Stage& stage : stages) {
    conclusion.verdicts.push_back(judge(stage, objectives));
  }
  conclusion.best = best_of(stages, conclusion.verdicts);
  conclusion.limiting = limiting_of(stages, conclusion);
  if (conclusion.limiting && !conclusion.verdicts[*conclusion.limiting].sender_saturated) {
    conclusion.binding = binding_of(stages, conclusion);
  }
  return conclusion;
}

}  // namespace gputally::loadtest
