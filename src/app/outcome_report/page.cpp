#include <fmt/core.h>

#include <algorithm>

#include "app/outcome_report/amounts.h"
#include "app/outcome_report/tables.h"
#include "app/outcome_report/views.h"
#include "app/outcome_report/words.h"
#include "app/queries/page_parts.h"
#include "base/render/numbers.h"
#include "base/render/waterfall.h"
#include "outcome_report_templates.h"

namespace gputally::outcome_report {
namespace {

using outcomes::approximate;
using outcomes::Cost;
using outcomes::Report;
using render::Fields;
using render::Markup;

constexpr std::size_t kMostWaterfalls = 50;
constexpr std::size_t kMostBars = 16;

struct Part {
  std::string name;
  Cost cost;
  bool is_infrastructure = false;
};

// What the attempts that were not lost spent on each step, whichever model it ran on.
std::vector<Part> kept_parts(std::span<const outcomes::StepRow> steps) {
  std::vector<Part> parts;
  for (const outcomes::StepRow& step : steps) {
    if (step.cost.empty()) continue;
    auto part = std::ranges::find(parts, step.name, &Part::name);
    if (part == parts.end() && parts.size() == kMostBars) {
      part = std::prev(parts.end());
      *part = {"(later steps)", part->cost};
    } else if (part == parts.end()) {
      part = parts.insert(part, {step.name, {}, step.kind == "infrastructure"});
    }
    part->cost += {.tokens = step.cost.known() - step.lost, .unpriced = step.cost.unpriced};
  }
  return parts;
}

// For each verified outcome, so that the last bar is the figure in the table.
Markup waterfall_of(const outcomes::Tally& tally, std::span<const outcomes::StepRow> steps) {
  const std::int64_t divisor = std::max<std::int64_t>(tally.verified, 1);
  const int places = places_for(approximate(tally.cost.known() / divisor));
  const auto bar = [&](std::string name, const char* colour, const Cost& cost) {
    const Cost each{.tokens = cost.known() / divisor, .unpriced = cost.unpriced};
    return render::Bar{std::move(name), colour, approximate(each.known()), shown(each, places)};
  };
  render::Waterfall waterfall;
  for (const Part& part : kept_parts(steps)) {
    waterfall.parts.push_back(bar(part.name, part.is_infrastructure ? "low" : "medium", part.cost));
  }
  if (tally.retries > 0) waterfall.parts.push_back(bar("Retries", "attention", {tally.retries}));
  if (tally.failures > 0) waterfall.parts.push_back(bar("Failed outcomes", "c5", {tally.failures}));
  waterfall.total = bar(tally.verified > 0 ? "Per verified outcome" : "Total", "high", tally.cost);
  return render::to_html(waterfall);
}

Fields workflow_fields(const Report& report, const outcomes::Row& workflow) {
  const outcomes::Tally& tally = workflow.tally;
  const auto steps = steps_of(report, workflow.name);
  const std::string unit =
      report.scope.currency.code + (tally.verified > 0 ? " per verified outcome" : " in all");
  return {{"name", workflow.name},
          {"summary", fmt::format("{} at {}, of which {} verified. In {}.",
                                  render::counted(tally.attempts, "attempt"),
                                  render::counted(tally.outcomes, "outcome"),
                                  render::number(static_cast<double>(tally.verified), 0), unit)},
          {"waterfall", waterfall_of(tally, steps)},
          {"steps", render::to_html(step_table(steps))}};
}

void set_table(Fields& fields, const std::string& name, const render::Table& table) {
  if (!table.rows.empty()) fields.set(name, render::to_html(table));
}

void set_comparison(Fields& fields, const Report& report) {
  set_table(fields, "repricing", repricing_table(report));
  if (!report.request.compare_models) return;
  set_table(fields, "variants", variant_table(report));
  Fields::List verdicts;
  for (const std::string& verdict : comparison_words(report)) {
    verdicts.push_back({{"text", verdict}});
  }
  fields.set("verdicts", std::move(verdicts));
}

}  // namespace

std::string report_page(const Report& report, const queries::ViewOptions& options) {
  Fields::List workflows;
  for (std::size_t i = 0; i < std::min(report.workflows.size(), kMostWaterfalls); ++i) {
    workflows.push_back(workflow_fields(report, report.workflows[i]));
  }
  Fields::List method;
  for (const queries::Note& note : method_of(report)) {
    method.push_back({{"term", note.term}, {"meaning", note.meaning}});
  }
  const std::string window = queries::window_words(report.scope);
  Fields fields{{"notices", queries::notices_html(report.scope, options)},
                {"window", window},
                {"facts", queries::facts_html(facts_of(report))},
                {"has_warnings", !report.scope.warnings.empty()},
                {"workflows", std::move(workflows)},
                {"more_workflows", report.workflows.size() > kMostWaterfalls},
                {"trace", report.trace},
                {"repricing_words", std::string(kRepricingWords)},
                {"warnings", queries::warnings_html(report.scope)},
                {"method", std::move(method)},
                {"source", options.source}};
  for (const By by : {By::workflow, By::model, By::team, By::day}) {
    set_table(fields, "by_" + name_of(by), outcome_table(report, by));
  }
  set_table(fields, "calls", call_table(report));
  set_table(fields, "prices", price_table(report));
  set_table(fields, "servers", server_table(report));
  set_comparison(fields, report);
  const std::string title =
      options.simulated ? "Simulated cost of outcomes: " : "Cost of outcomes: ";
  return render::page(title + window, render::fill(templates::outcomes_html, fields));
}

}  // namespace gputally::outcome_report
