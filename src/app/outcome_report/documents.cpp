// JSON and CSV, which have the same fields under the same names.

#include <algorithm>
#include <cctype>

#include "app/outcome_report/amounts.h"
#include "app/outcome_report/tables.h"
#include "app/outcome_report/views.h"
#include "app/outcome_report/words.h"
#include "app/queries/json_parts.h"
#include "base/core/text.h"

namespace gputally::outcome_report {
namespace {

using outcomes::Cost;
using outcomes::Report;
using outcomes::Tally;
using queries::Json;
using queries::rounded;
using queries::text_or_null;

constexpr int kShareDigits = 6;

Json amount_json(std::optional<Fine> amount) {
  return amount ? Json(decimal(*amount)) : Json(nullptr);
}

Json quotient_json(std::optional<Fine> amount) {
  return amount ? Json(quotient_decimal(*amount)) : Json(nullptr);
}

Json bound_json(std::optional<double> bound) {
  // Beyond this a bound says nothing, and does not fit a Fine.
  constexpr double kLargest = 1e18;
  if (!bound || *bound > kLargest) return nullptr;
  return to_decimal({static_cast<__int128>(*bound * Money::kNanosPerUnit)}, 9);
}

Json joined(std::initializer_list<Json> parts) {
  Json all = Json::object();
  for (const Json& part : parts) {
    all.update(part);
  }
  return all;
}

Json field(const std::string& name, Json value) {
  return Json::object({{name, std::move(value)}});
}

Json token_fields(const records::Tokens& tokens) {
  return {{"input_tokens", tokens.input()},         {"fresh_input_tokens", tokens.fresh_input},
          {"cache_read_tokens", tokens.cache_read}, {"cache_write_tokens", tokens.cache_write},
          {"output_tokens", tokens.output},         {"reasoning_tokens", tokens.reasoning}};
}

Json cost_fields(const Cost& cost) {
  return {{"cost", amount_json(cost.whole())},
          {"priced_cost", decimal(cost.known())},
          {"token_cost", decimal(cost.tokens)},
          {"gpu_cost", decimal(cost.gpu)},
          {"other_cost", decimal(cost.other)}};
}

Json tally_fields(const Tally& tally) {
  const auto ratio = outcomes::cost_per_verified_interval(tally);
  const auto rate = outcomes::success_rate_interval(tally);
  const Json results = {
      {"attempts", tally.attempts},
      {"outcomes", tally.outcomes},
      {"verified_outcomes", tally.verified},
      {"failed_outcomes", tally.failed},
      {"pending_outcomes", tally.pending()},
      {"cost_per_verified_outcome", quotient_json(tally.cost_per_verified())},
      {"cost_per_verified_outcome_low", ratio ? bound_json(ratio->low) : nullptr},
      {"cost_per_verified_outcome_high", ratio ? bound_json(ratio->high) : nullptr},
      {"small_sample", tally.verified < outcomes::kSmallSample},
      {"success_rate", rounded(tally.success_rate(), kShareDigits)},
      {"success_rate_low", rate ? rounded(rate->low, kShareDigits) : nullptr},
      {"success_rate_high", rate ? rounded(rate->high, kShareDigits) : nullptr},
      {"cost_of_failures", decimal(tally.failures)},
      {"cost_of_retries", decimal(tally.retries)},
      {"cost_pending", decimal(tally.awaiting)}};
  return joined({token_fields(tally.tokens), cost_fields(tally.cost), results});
}

template <class Item, class Write>
Json list_of(const std::vector<Item>& items, Write write) {
  Json list = Json::array();
  for (const Item& item : items) {
    list.push_back(write(item));
  }
  return list;
}

Json rows_json(const Report& report, By by) {
  return list_of(rows_of(report, by), [&](const outcomes::Row& row) {
    return joined({field(name_of(by), row.name), tally_fields(row.tally)});
  });
}

Json step_json(const outcomes::StepRow& step) {
  const Json names = {{"workflow", step.workflow}, {"step", step.name},
                      {"kind", step.kind},         {"model", text_or_null(step.model)},
                      {"calls", step.calls},       {"failed_calls", step.failed_calls}};
  const Json more = {{"cost_lost", decimal(step.lost)},
                     {"largest_input_tokens", step.largest_input},
                     {"context_growth_tokens", rounded(step.mean_growth(), 1)}};
  return joined({names, token_fields(step.tokens), cost_fields(step.cost), more});
}

Json call_json(const outcomes::Call& call) {
  const Json names = {{"step", call.name},
                      {"kind", call.kind},
                      {"model", text_or_null(call.model)},
                      {"failed", call.failed}};
  return joined({names, queries::interval_json(call.interval), token_fields(call.tokens),
                 cost_fields(call.cost),
                 field("context_growth_tokens", call.growth ? Json(*call.growth) : nullptr)});
}

Json price_json(const outcomes::PriceRow& row) {
  const Json names = {{"model", text_or_null(row.model)},
                      {"provider", text_or_null(row.provider)},
                      {"source", text_or_null(row.source)},
                      {"served_by", text_or_null(row.served_by)},
                      {"calls", row.calls},
                      {"unpriced_calls", row.unpriced_calls}};
  return joined(
      {names, token_fields(row.tokens), cost_fields(row.cost),
       field("cost_per_million_tokens", quotient_json(per_million(row.cost, row.tokens)))});
}

Json unpriced_json(const Report& report) {
  std::vector<outcomes::PriceRow> rows = report.prices;
  std::erase_if(rows, [](const outcomes::PriceRow& row) { return row.unpriced_calls == 0; });
  return list_of(rows, price_json);
}

Json server_json(const outcomes::Server& server) {
  Cost all = server.busy;
  all += server.idle;
  const Json names = {
      {"workload", server.workload}, {"models", server.models}, {"calls", server.calls}};
  const Json rates = {
      {"idle_cost", amount_json(server.idle.whole())},
      {"cost_per_million_tokens", quotient_json(per_million(server.busy, server.tokens))},
      {"cost_per_million_tokens_with_idle", quotient_json(per_million(all, server.tokens))}};
  return joined({names, token_fields(server.tokens), cost_fields(server.busy), rates});
}

Json remainder_json(const Cost& cost, const std::vector<outcomes::Remainder>& lines) {
  const Json list = list_of(lines, [](const outcomes::Remainder& line) {
    const bool is_workload = line.time > Duration{};
    return joined({field("name", line.name), cost_fields(line.cost),
                   field("hours", is_workload ? Json(line.time / kHour) : nullptr)});
  });
  return joined({cost_fields(cost), field("lines", list)});
}

Json variant_json(const outcomes::Variant& variant) {
  return joined({field("workflow", variant.workflow), field("model", variant.model),
                 tally_fields(variant.tally)});
}

Json repriced_json(const outcomes::Variant& variant, const outcomes::Variant::Repriced& other) {
  return {{"workflow", variant.workflow},
          {"model", variant.model},
          {"cost", amount_json(variant.tally.cost.whole())},
          {"repriced_on", other.model},
          {"repriced_cost", amount_json(other.cost.whole())},
          {"quality", "untested"}};
}

Json repricing_json(const Report& report) {
  Json list = Json::array();
  for (const outcomes::Variant& variant : report.variants) {
    for (const outcomes::Variant::Repriced& other : variant.repriced) {
      list.push_back(repriced_json(variant, other));
    }
  }
  return list;
}

Json opencost_json(const std::optional<outcomes::OpenCostSummary>& summary) {
  if (!summary) return nullptr;
  const auto text = [](Money money) { return decimal(money.nanos * billing::kFinePerNano); };
  return {{"allocations", summary->allocations},
          {"cpu_cost", text(summary->counted.cpu)},
          {"memory_cost", text(summary->counted.memory)},
          {"storage_cost", text(summary->counted.storage)},
          {"network_cost", text(summary->counted.network)},
          {"shared_cost", text(summary->counted.shared)},
          {"gpu_cost_left_out", text(summary->gpu_left_out)},
          {"covered_by_node_prices", text(summary->covered_by_nodes)},
          {"outside_window", text(summary->outside_window)}};
}

Json counts_json(const Report& report) {
  return {{"spans", report.counts.spans},
          {"resent_spans", report.counts.resent},
          {"repeating_parents", report.counts.repeating_parents},
          {"calls_seen_twice", report.counts.seen_twice},
          {"missing_parents", report.counts.missing_parents},
          {"calls_without_usage", report.calls_without_usage},
          {"traces_without_workload",
           report.opencost ? Json(report.traces_without_workload) : nullptr}};
}

Json method_json(const Report& report) {
  Json method = Json::object();
  for (const queries::Note& note : method_of(report)) {
    std::string key = lower_case(note.term);
    std::ranges::replace(key, ' ', '_');
    method[key] = note.meaning;
  }
  return method;
}

Json csv_rows(const Report& report, By by) {
  if (!report.trace.empty()) return list_of(report.calls, call_json);
  if (report.request.compare_models) return list_of(report.variants, variant_json);
  if (!report.request.reprice.empty()) return repricing_json(report);
  Json rows = by == By::step ? list_of(report.steps, step_json) : rows_json(report, by);
  // With these the column of costs sums to the total.
  const std::string key = name_of(by == By::step ? By::workflow : by);
  for (const auto& [name, cost] :
       {std::pair("(idle)", report.idle), {"(unjoined)", report.unjoined}}) {
    if (!cost.empty()) rows.push_back(joined({field(key, name), cost_fields(cost)}));
  }
  return rows;
}

// A blank row, so that the columns are the same with any rows or none.
Json csv_header(const Report& report, By by) {
  if (!report.trace.empty()) return call_json({});
  if (report.request.compare_models) return variant_json({});
  if (!report.request.reprice.empty()) return repriced_json({}, {});
  return by == By::step ? step_json({}) : joined({field(name_of(by), ""), tally_fields({})});
}

bool is_users_text(const std::string& column) {
  constexpr std::string_view kColumns[] = {"workflow", "model", "team", "step", "repriced_on"};
  return std::ranges::count(kColumns, column) > 0;
}

}  // namespace

std::string report_json(const Report& report, const queries::ViewOptions& options) {
  Json document = {
      {"window", queries::interval_json(report.scope.window)},
      {"currency", report.scope.currency.code},
      {"simulated", options.simulated},
      {"total", tally_fields(report.total)},
      {"attributed", tally_fields(report.attributed)},
      {"idle", remainder_json(report.idle, report.idle_lines)},
      {"unjoined", remainder_json(report.unjoined, report.unjoined_lines)},
      {"workflows", rows_json(report, By::workflow)},
      {"models", rows_json(report, By::model)},
      {"teams", rows_json(report, By::team)},
      {"days", rows_json(report, By::day)},
      {"steps", list_of(report.steps, step_json)},
      {"prices", list_of(report.prices, price_json)},
      {"unpriced", unpriced_json(report)},
      {"self_hosted", list_of(report.servers, server_json)},
      {"bill_covered", report.has_bill ? rounded(report.scope.covered, kShareDigits) : nullptr},
      {"opencost", opencost_json(report.opencost)}};
  if (report.request.compare_models)
    document["comparison"] = list_of(report.variants, variant_json);
  if (!report.variants.empty()) document["repricing"] = repricing_json(report);
  if (!report.trace.empty()) {
    document["trace"] = {{"id", report.trace}, {"calls", list_of(report.calls, call_json)}};
  }
  document["counts"] = counts_json(report);
  document["method"] = method_json(report);
  document["warnings"] = report.scope.warnings;
  return queries::dumped(document);
}

std::string report_csv(const Report& report, By by, const queries::ViewOptions& options) {
  using Content = render::Table::Content;
  const Json context = {{"currency", report.scope.currency.code},
                        {"window_start", rfc3339(report.scope.window.start)},
                        {"window_end", rfc3339(report.scope.window.end)},
                        {"simulated", options.simulated}};
  render::Table table;
  const Json header = joined({csv_header(report, by), context});
  for (auto item = header.begin(); item != header.end(); ++item) {
    table.columns.push_back(
        {item.key(), is_users_text(item.key()) ? Content::text : Content::number});
  }
  for (const Json& own : csv_rows(report, by)) {
    const Json row = joined({own, context});
    std::vector<std::string>& cells = table.rows.emplace_back().cells;
    for (const render::Table::Column& column : table.columns) {
      const Json value = row.value(column.title, Json());
      cells.push_back(value.is_string() ? value.get<std::string>()
                      : value.is_null() ? ""
                                        : value.dump());
    }
  }
  return render::to_csv(table);
}

}  // namespace gputally::outcome_report
