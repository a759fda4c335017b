#include "account/outcomes/models.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/core/spelling.h"

namespace gputally::outcomes {
namespace {

std::vector<PriceRow> price_rows(const traces::Activity& activity, const Charges& charges) {
  std::map<std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>,
           PriceRow>
      rows;
  std::vector<PriceRow*> row_of_payer;
  for (const Payer& payer : charges.payers.all) {
    const std::string& provider = activity.names[payer.provider];
    const std::string& model = activity.names[payer.model];
    const auto [found, is_new] =
        rows.try_emplace({model, provider, payer.source, payer.served_by}, provider, model,
                         payer.source, payer.served_by, payer.listed);
    row_of_payer.push_back(&found->second);
  }
  for (const traces::Trace& trace : activity.traces) {
    for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
      if (charges.payers.of_step[i] == Payers::kNone) continue;
      const std::uint32_t payer = charges.payers.of_step[i];
      PriceRow& row = *row_of_payer[payer];
      ++row.calls;
      // With a price, it is the call's counts that are missing.
      if (charges.steps[i].unpriced && charges.payers.all[payer].price == nullptr)
        ++row.unpriced_calls;
      row.tokens += activity.steps[i].tokens;
      row.cost += charges.steps[i];
    }
  }
  std::vector<PriceRow> sorted;
  for (auto& [key, row] : rows) {
    if (row.calls > 0) sorted.push_back(std::move(row));
  }
  std::ranges::stable_sort(sorted, {}, [](const PriceRow& row) { return -row.cost.known(); });
  return sorted;
}

std::vector<Server> servers_of(const Report& report) {
  std::vector<Server> servers;
  for (const PriceRow& row : report.prices) {
    if (row.served_by.empty()) continue;
    auto server = std::ranges::find(servers, row.served_by, &Server::workload);
    if (server == servers.end()) server = servers.insert(server, {.workload = row.served_by});
    if (std::ranges::count(server->models, row.model) == 0) server->models.push_back(row.model);
    server->calls += row.calls;
    server->tokens += row.tokens;
    server->busy += row.cost;
  }
  for (Server& server : servers) {
    const auto idle = std::ranges::find(report.idle_lines, server.workload, &Remainder::name);
    if (idle != report.idle_lines.end()) server.idle = idle->cost;
  }
  return servers;
}

void warn_of_unpriced(bool has_prices, Report& report) {
  std::set<std::string> unknown;
  std::set<std::string> unbilled;
  for (const PriceRow& row : report.prices) {
    const std::string name = row.model.empty() ? "(unnamed)" : row.model;
    if (row.unpriced_calls > 0 && row.served_by.empty()) unknown.insert(name);
    if (row.unpriced_calls > 0 && !row.served_by.empty()) unbilled.insert(row.served_by);
  }
  if (!unknown.empty()) {
    report.scope.warnings.push_back(fmt::format(
        "Unpriced: {}. Every cost that includes such a call is unknown. {}",
        list_names({unknown.begin(), unknown.end()}),
        has_prices
            ? "Add its rates, or the workload that serves it, under token_prices in --config."
            : "Give --token-prices FILE, or token_prices in --config."));
  }
  if (!unbilled.empty()) {
    report.scope.warnings.push_back(fmt::format(
        "The bill has no priced GPU for {} at the time of some calls, so those are unpriced. {}",
        list_names({unbilled.begin(), unbilled.end()}),
        report.has_bill
            ? "Check the name with `gputally report --by workload`, and that the window is covered."
            : "Give --ledger, --prometheus or --metrics, and a price for the GPUs."));
  }
}

void warn_of_free(Report& report) {
  std::vector<std::string> free;
  for (const PriceRow& row : report.prices) {
    if (row.listed && row.cost.empty() && row.tokens.input() > 0) free.push_back(row.source);
  }
  if (free.empty()) return;
  report.scope.warnings.push_back(fmt::format(
      "The price of {} is 0. If it is not free, give its rates under token_prices in --config.",
      list_names(free)));
}

}  // namespace

void describe_models(const traces::Activity& activity, const Charges& charges, bool has_prices,
                     Report& report) {
  report.prices = price_rows(activity, charges);
  report.servers = servers_of(report);
  warn_of_unpriced(has_prices, report);
  warn_of_free(report);
}

}  // namespace gputally::outcomes
