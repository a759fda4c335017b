#include <fmt/core.h>

#include "app/loadtest_views/parts.h"
#include "app/queries/json_parts.h"

namespace gputally::loadtest_views {
namespace {

using loadtest::Report;
using loadtest::Stage;
using queries::Json;
using queries::rounded;
using queries::text_or_null;

// In the order of Ending.
constexpr const char* kEndings[] = {"complete", "interrupted", "time-limit", "server-lost"};

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

Json summary_json(const loadtest::Summary& summary) {
  if (!summary.mean && summary.percentiles.empty()) return nullptr;
  Json json{{"mean", rounded(summary.mean, 6)}};
  for (const auto& [percentile, value] : summary.percentiles) {
    json[percentile == 100 ? "max" : fmt::format("p{}", percentile)] = rounded(value, 6);
  }
  return json;
}

Json checks_json(const loadtest::Verdict& verdict) {
  Json checks = Json::array();
  for (const loadtest::Check& check : verdict.checks) {
    checks.push_back({{"objective", check.objective.text},
                      {"value", rounded(check.value, 6)},
                      {"met", or_null(check.met)}});
  }
  return checks;
}

Json mix_json(const Stage& stage) {
  return {{"input_tokens", rounded(stage.input_tokens, 2)},
          {"output_tokens", rounded(stage.output_tokens, 2)},
          {"estimated", stage.tokens_estimated},
          {"cached_share", rounded(stage.cached_share, 4)},
          {"repeated_share", rounded(stage.repeated_share, 4)}};
}

Json generator_json(const Stage& stage, const loadtest::Verdict& verdict) {
  return {{"lag", summary_json(stage.lag)},
          {"fell_behind", stage.fell_behind},
          {"saturated", verdict.sender_saturated},
          {"cpu", rounded(stage.sender_cpu, 4)},
          {"peak_in_flight", or_null(stage.peak_in_flight)},
          {"held_back", stage.held_back},
          {"resent", stage.resent}};
}

Json server_json(const loadtest::ServerRecord& server) {
  Json metrics = Json::object();
  for (const auto& [name, value] : server.metrics) {
    metrics[name] = rounded(value, 4);
  }
  return {{"settings", server.settings}, {"metrics", metrics}};
}

Json stage_json(const Stage& stage, const loadtest::Verdict& verdict) {
  Json json{{"offered_rate", rounded(stage.offered_rate, 3)},
            {"achieved_rate", rounded(stage.achieved_rate, 3)},
            {"goodput", rounded(stage.goodput, 3)},
            {"passed", verdict.passed()},
            {"missed", verdict.missed},
            {"checks", checks_json(verdict)},
            {"duration", rounded(stage.duration, 3)},
            {"short", stage.scout},
            {"stopped_early", stage.stopped_early},
            {"requests", stage.requests()},
            {"completed", stage.completed},
            {"failed", stage.failed},
            {"unfinished", stage.unfinished},
            {"failures", stage.causes},
            {"quality", rounded(stage.quality, 4)},
            {"queue_growth", rounded(stage.queue_growth, 4)}};
  for (const loadtest::Metric metric : loadtest::kTimings) {
    json[std::string(name_of(metric))] = summary_json(stage.timings[metric]);
  }
  json["mix"] = mix_json(stage);
  json["generator"] = generator_json(stage, verdict);
  json["server"] = server_json(stage.server);
  json["source"] = text_or_null(stage.source);
  return json;
}

Json cost_json(std::optional<Money> cost) {
  return cost ? Json(to_decimal(*cost, 6)) : Json(nullptr);
}

}  // namespace

std::string report_json(const Report& report) {
  const Stage* best = report.best();
  Json objectives = Json::array();
  for (const loadtest::Objective& objective : report.objectives) {
    objectives.push_back(objective.text);
  }
  Json stages = Json::array();
  for (std::size_t index = 0; index < report.run.stages.size(); ++index) {
    stages.push_back(stage_json(report.run.stages[index], report.conclusion.verdicts[index]));
  }
  return queries::dumped(
      {{"sustainable_rate", best != nullptr ? rounded(best->achieved_rate, 3) : Json(nullptr)},
       {"binding_objective", or_null(report.conclusion.binding)},
       {"goodput", best != nullptr ? rounded(best->goodput, 3) : Json(nullptr)},
       {"cost_per_million_tokens", cost_json(report.per_million_tokens)},
       {"cost_per_million_output_tokens", cost_json(report.per_million_output_tokens)},
       {"currency", report.pricing.currency.code},
       {"gpus", report.pricing.gpus},
       {"model", text_or_null(report.run.model)},
       {"url", text_or_null(report.run.url)},
       {"tool", report.run.tool},
       {"workload", text_or_null(report.run.workload)},
       {"objectives", objectives},
       {"mix", mix_json(report.typical())},
       {"ending", kEndings[static_cast<std::size_t>(report.run.ending)]},
       {"warnings", report.warnings},
       {"best_stage", or_null(report.conclusion.best)},
       {"stages", stages}});
}

}  // namespace gputally::loadtest_views
