#include "app/loadtest_views/parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::loadtest_views {
namespace {

using loadtest::Check;
using loadtest::Metric;
using loadtest::Report;
using loadtest::Stage;
using queries::Fact;
using render::number;

std::string value_words(const Check& check) {
  if (is_timing(check.objective.metric)) return time_words(check.value);
  return render::percent(check.value, 1);
}

Fact rate_fact(const Report& report) {
  const Stage* best = report.best();
  if (best == nullptr) return {"Sustainable rate", "none", "", "no stage met the objectives"};
  const std::string goodput =
      best->goodput ? fmt::format("goodput {} requests/s", rate_words(best->goodput)) : "";
  return {"Sustainable rate", rate_words(best->achieved_rate), "requests/s",
          report.conclusion.binding ? "within the objectives" : "at least", goodput};
}

Fact limit_fact(const Report& report) {
  const loadtest::Conclusion& conclusion = report.conclusion;
  if (!conclusion.limiting) return {"Limited by", "nothing yet", "", "no higher rate failed"};
  const Stage& stage = report.run.stages[*conclusion.limiting];
  const std::string at = fmt::format("at {} requests/s", rate_words(stage.load()));
  if (!conclusion.binding) return {"Limited by", "the load generator", "", at};
  Fact fact{"Limited by", *conclusion.binding, "", at};
  for (const Check& check : conclusion.verdicts[*conclusion.limiting].checks) {
    if (check.objective.text != *conclusion.binding) continue;
    const std::string seen = check.value ? value_words(check) : "not met";
    fact.meaning = fmt::format("{} {}", check.met == true ? "the queue grows" : seen, at);
  }
  return fact;
}

std::string cost_words(std::optional<Money> cost, const Currency& currency) {
  const bool is_small = cost && cost->approximate() < 1;
  return render::amount(cost, currency.minor_digits + (is_small ? 2 : 0));
}

Fact cost_fact(const Report& report) {
  const Currency& currency = report.pricing.currency;
  if (!report.per_million_output_tokens) {
    const bool priced = report.pricing.per_gpu_hour.has_value();
    return {"Cost", "unknown", "", priced ? "without a rate of tokens" : "without --price"};
  }
  Fact fact{"Cost", cost_words(report.per_million_output_tokens, currency), currency.code,
            "per million output tokens"};
  if (report.per_million_tokens) {
    fact.detail =
        fmt::format("{} counting input too", cost_words(report.per_million_tokens, currency));
  }
  return fact;
}

}  // namespace

std::string rate_words(std::optional<double> rate) {
  return number(rate, rate < 10 ? 2 : (rate < 1000 ? 1 : 0));
}

std::string time_words(std::optional<double> seconds) {
  if (!seconds) return std::string(render::kUnknown);
  if (*seconds >= 1) return number(seconds, *seconds < 10 ? 2 : 1) + " s";
  return number(*seconds * 1000, *seconds < 0.1 ? 1 : 0) + " ms";
}

std::string result_words(const loadtest::Verdict& verdict) {
  if (verdict.passed()) return "pass";
  if (verdict.sender_saturated) return "fail: generator";
  for (const Check& check : verdict.checks) {
    if (check.objective.text == verdict.missed.front()) return "fail: " + check.objective.name();
  }
  return "fail: " + verdict.missed.front();
}

std::string subject_words(const Report& report) {
  const loadtest::Run& run = report.run;
  const std::string model = run.model.empty() ? "A server" : run.model;
  if (run.url.empty()) return fmt::format("{}, as measured by {}", model, run.tool);
  return fmt::format("{} at {}", model, run.url);
}

std::string workload_words(const Report& report) {
  std::string words = report.run.workload.empty() ? "" : report.run.workload + ". ";
  const Stage& stage = report.typical();
  if (stage.input_tokens && stage.output_tokens) {
    words +=
        fmt::format("A request has {} tokens in and {} out{}. ", number(stage.input_tokens, 0),
                    number(stage.output_tokens, 0), stage.tokens_estimated ? ", estimated" : "");
  }
  std::vector<std::string> objectives;
  for (const loadtest::Objective& objective : with_error_limit(report.objectives)) {
    objectives.push_back(objective.text);
  }
  return words + fmt::format("Objectives: {}.", list_names(objectives, objectives.size()));
}

std::vector<Fact> facts_of(const Report& report) {
  return {rate_fact(report), limit_fact(report), cost_fact(report)};
}

std::vector<std::size_t> by_load(const Report& report) {
  std::vector<std::size_t> order(report.run.stages.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t index) { return report.run.stages[index].load(); });
  return order;
}

std::vector<std::size_t> on_curve(const Report& report) {
  const std::vector<Stage>& stages = report.run.stages;
  const auto is_replaced = [&](std::size_t index) {
    const double load = stages[index].load();
    const auto full_below = [&](const Stage& one) { return !one.scout && one.load() <= load; };
    const auto full_above = [&](const Stage& one) { return !one.scout && one.load() >= load; };
    return stages[index].scout && std::ranges::any_of(stages, full_below) &&
           std::ranges::any_of(stages, full_above);
  };
  std::vector<std::size_t> order = by_load(report);
  std::erase_if(order, is_replaced);
  return order;
}

render::Table stage_table(const Report& report) {
  using Content = render::Table::Content;
  render::Table table;
  for (const char* title : {"Offered/s", "Achieved/s", "Requests"}) {
    table.columns.push_back({title, Content::number});
  }
  for (const Check& check : report.conclusion.verdicts.front().checks) {
    table.columns.push_back({check.objective.name(), Content::number});
  }
  const bool adds_quality =
      report.typical().quality && find_objective(report.objectives, Metric::quality) == nullptr;
  if (adds_quality) table.columns.push_back({"quality", Content::number});
  table.columns.push_back({"Lag p99", Content::number});
  table.columns.push_back({"Result", Content::fixed});

  for (const std::size_t index : by_load(report)) {
    const Stage& stage = report.run.stages[index];
    const loadtest::Verdict& verdict = report.conclusion.verdicts[index];
    std::vector<std::string> cells{rate_words(stage.offered_rate), rate_words(stage.achieved_rate),
                                   number(stage.requests(), 0)};
    std::ranges::transform(verdict.checks, std::back_inserter(cells), value_words);
    if (adds_quality) cells.push_back(render::percent(stage.quality, 1));
    cells.push_back(time_words(stage.lag.at(99)));
    cells.push_back(result_words(verdict) + (index == report.conclusion.best ? ", best" : "") +
                    (stage.scout ? " (short)" : ""));
    table.rows.push_back({std::move(cells)});
  }
  return table;
}

loadtest::Objectives curves_of(const Report& report) {
  loadtest::Objectives curves;
  for (const loadtest::Objective& objective : report.objectives) {
    const auto has_value = [&](const Stage& stage) {
      return stage.timings[objective.metric].at(objective.percentile).has_value();
    };
    if (is_timing(objective.metric) && std::ranges::any_of(report.run.stages, has_value)) {
      curves.push_back(objective);
    }
  }
  if (curves.empty() && report.typical().timings[Metric::ttft].at(99)) {
    curves.push_back({.metric = Metric::ttft, .percentile = 99});
  }
  return curves;
}

}  // namespace gputally::loadtest_views
