#include "app/outcome_report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "app/outcome_report/amounts.h"
#include "app/outcome_report/words.h"
#include "base/render/numbers.h"

namespace gputally::outcome_report {
namespace {

using outcomes::approximate;
using outcomes::Cost;
using outcomes::Report;
using outcomes::Tally;
using outcomes::Variant;
using render::Table;
using Cells = std::vector<std::string>;

Table table_of(const Cells& texts, const Cells& numbers) {
  Table table;
  for (const std::string& title : texts) {
    table.columns.push_back({title});
  }
  for (const std::string& title : numbers) {
    table.columns.push_back({title, Table::Content::number});
  }
  return table;
}

std::string count(std::int64_t value) {
  return render::number(static_cast<double>(value), 0);
}

std::string or_dash(std::optional<Fine> amount, int places) {
  return amount ? shown(*amount, places) : std::string(render::kUnknown);
}

std::string growth_words(std::optional<double> growth) {
  if (!growth) return "";
  return (*growth < 0 ? "-" : "+") + render::number(std::round(std::abs(*growth)), 0);
}

// One number of places for a column, which suits its largest amount.
template <class Rows, class Amount>
int places_of(const Rows& rows, Amount amount) {
  Fine largest = 0;
  for (const auto& row : rows) {
    largest = std::max(largest, amount(row));
  }
  return places_for(approximate(largest));
}

constexpr auto kCost = [](const auto& row) { return row.cost.known(); };
constexpr auto kRatio = [](const auto& row) { return row.tally.cost_per_verified().value_or(0); };

Cells outcome_cells(const std::string& name, const Tally& tally, int places, int ratio_places) {
  const bool lost_is_unknown =
      (tally.cost.unpriced || !tally.success_rate()) && tally.failures + tally.retries == 0;
  return {name,
          count(tally.attempts),
          count(tally.verified),
          render::percent(tally.success_rate()),
          shown(tally.cost, places),
          lost_is_unknown ? std::string(render::kUnknown)
                          : shown(tally.failures + tally.retries, places),
          or_dash(tally.cost_per_verified(), ratio_places),
          interval_words(tally, ratio_places)};
}

Cells token_cells(const records::Tokens& tokens) {
  if (tokens == records::Tokens{}) return {"", "", ""};
  return {count(tokens.input()), count(tokens.cache_read), count(tokens.output)};
}

void add_row(Table& table, std::initializer_list<Cells> parts) {
  Cells& cells = table.rows.emplace_back().cells;
  for (const Cells& part : parts) {
    cells.insert(cells.end(), part.begin(), part.end());
  }
}

std::string model_or_kind(const std::string& model, const std::string& kind) {
  if (!model.empty()) return model;
  return kind == "infrastructure" ? "" : "(" + kind + ")";
}

// Rows of one workflow stand together, and only the first names it.
void add_grouped(Table& table, const std::string& workflow, std::string& previous,
                 const Cells& cells) {
  const bool is_first = table.rows.empty() || workflow != previous;
  add_row(table, {{is_first ? workflow : ""}, cells});
  previous = workflow;
}

}  // namespace

const std::vector<outcomes::Row>& rows_of(const Report& report, By by) {
  if (by == By::model) return report.models;
  if (by == By::team) return report.teams;
  return by == By::day ? report.days : report.workflows;
}

std::string name_of(By by) {
  constexpr const char* kNames[] = {"workflow", "model", "team", "day", "step"};
  return kNames[static_cast<std::size_t>(by)];
}

std::span<const outcomes::StepRow> steps_of(const Report& report, const std::string& workflow) {
  const auto is_own = [&](const outcomes::StepRow& step) { return step.workflow == workflow; };
  const auto first = std::ranges::find_if(report.steps, is_own);
  return {first, std::find_if_not(first, report.steps.end(), is_own)};
}

Table outcome_table(const Report& report, By by) {
  Table table =
      table_of({queries::capitalised(name_of(by))},
               {"Attempts", "Verified", "Success", "Cost", "Lost", "Per verified", "95% interval"});
  const std::vector<outcomes::Row>& rows = rows_of(report, by);
  const int places = places_of(rows, [](const auto& row) { return row.tally.cost.known(); });
  const int ratio_places = report.total.verified > 0 ? places_of(rows, kRatio) : places;
  for (const outcomes::Row& row : rows) {
    table.rows.push_back({outcome_cells(row.name, row.tally, places, ratio_places)});
  }
  Table::Style style = Table::Style::starts_group;
  for (const auto& [name, cost] :
       {std::pair("(idle)", report.idle), {"(unjoined)", report.unjoined}}) {
    if (cost.empty()) continue;
    table.rows.push_back({{name, "", "", "", shown(cost, places), "", "", ""},
                          std::exchange(style, Table::Style::plain)});
  }
  table.rows.push_back(
      {outcome_cells("Total", report.total, places, ratio_places), Table::Style::total});
  return table;
}

Table step_table(std::span<const outcomes::StepRow> steps) {
  Table table =
      table_of({"Step", "Model"}, {"Calls", "Input", "Cached", "Output", "Growth", "Cost"});
  const int places = places_of(steps, kCost);
  for (const outcomes::StepRow& step : steps) {
    add_row(table, {{step.name, model_or_kind(step.model, step.kind), count(step.calls)},
                    token_cells(step.tokens),
                    {growth_words(step.mean_growth()), shown(step.cost, places)}});
  }
  return table;
}

Table price_table(const Report& report) {
  Table table = table_of({"Model called", "Priced by"}, {"Calls", "Tokens", "Cost"});
  const int places = places_of(report.prices, kCost);
  for (const outcomes::PriceRow& row : report.prices) {
    const std::string source = row.served_by.empty() ? row.source : "a share of " + row.served_by;
    table.rows.push_back(
        {{row.model.empty() ? "(unnamed)" : row.model, source.empty() ? "nothing" : source,
          count(row.calls), count(row.tokens.input() + row.tokens.output),
          shown(row.cost, places)}});
  }
  return table;
}

Table server_table(const Report& report) {
  Table table =
      table_of({"Self-hosted", "Models"}, {"Tokens", "Cost", "Idle", "Per million", "With idle"});
  for (const outcomes::Server& server : report.servers) {
    Cost all = server.busy;
    all += server.idle;
    const int places = places_for(approximate(all.known()));
    const int rate_places = places_for(approximate(per_million(all, server.tokens).value_or(0)));
    table.rows.push_back(
        {{server.workload, fmt::format("{}", fmt::join(server.models, ", ")),
          count(server.tokens.input() + server.tokens.output), shown(server.busy, places),
          shown(server.idle, places), or_dash(per_million(server.busy, server.tokens), rate_places),
          or_dash(per_million(all, server.tokens), rate_places)}});
  }
  return table;
}

Table variant_table(const Report& report) {
  Table table = table_of({"Workflow", "Model"},
                         {"Outcomes", "Success", "Per attempt", "Per verified", "95% interval"});
  const int places = places_of(report.variants, [](const Variant& variant) {
    return variant.tally.cost.known() / std::max<std::int64_t>(variant.tally.verified, 1);
  });
  std::string previous;
  for (const Variant& variant : report.variants) {
    const Tally& tally = variant.tally;
    const auto per_attempt =
        tally.cost.unpriced ? std::nullopt : std::optional(tally.cost.known() / tally.attempts);
    add_grouped(table, variant.workflow, previous,
                {variant.model, count(tally.outcomes), render::percent(tally.success_rate()),
                 or_dash(per_attempt, places), or_dash(tally.cost_per_verified(), places),
                 interval_words(tally, places)});
  }
  return table;
}

Table repricing_table(const Report& report) {
  Table table = table_of({"Workflow", "Tokens of", "Repriced on"}, {"Cost", "Untested cost"});
  const int places =
      places_of(report.variants, [](const Variant& one) { return one.tally.cost.known(); });
  std::string previous;
  for (const Variant& variant : report.variants) {
    for (const Variant::Repriced& other : variant.repriced) {
      add_grouped(table, variant.workflow, previous,
                  {variant.model, other.model, shown(variant.tally.cost, places),
                   shown(other.cost, places)});
    }
  }
  return table;
}

Table call_table(const Report& report) {
  Table table = table_of({"Step", "Model"},
                         {"Start", "Seconds", "Input", "Cached", "Output", "Growth", "Cost"});
  const int places = places_of(report.calls, kCost);
  for (const outcomes::Call& call : report.calls) {
    const double seconds = std::chrono::duration<double>(call.interval.length()).count();
    add_row(table,
            {{call.name + (call.failed ? " (failed)" : ""), model_or_kind(call.model, call.kind),
              report.scope.calendar.format(call.interval.start, "%H:%M:%S"),
              render::number(seconds, 1)},
             token_cells(call.tokens),
             {growth_words(call.growth), shown(call.cost, places)}});
  }
  return table;
}

}  // namespace gputally::outcome_report
