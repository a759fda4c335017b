#include "app/month_end/views.h"
#include "app/queries/explanation_views.h"
#include "app/queries/figures_fields.h"
#include "app/queries/figures_json.h"

namespace gputally::month_end {
namespace {

using chargeback::Booking;
using queries::cost_json;
using queries::Json;
using queries::text_or_null;

Json hours_json(records::TotalGpuTime time) {
  return queries::rounded(records::gpu_hours(time), queries::kHourDigits);
}

void add_to_row(Json& object, const chargeback::Entry& row, const Shown& shown) {
  const Currency& currency = shown.bill.scope.currency;
  object["kind"] = row.kind_name();
  if (row.booking != Booking::usage) {
    if (const std::string pool = shown.pool_of(row); !pool.empty()) object["key"]["pool"] = pool;
    if (row.booking == Booking::unmatched) object["unmatched"] = true;
  }
  if (shown.has_spread) {
    object["direct_cost"] = cost_json(row.cost, currency);
    object["spread_cost"] = cost_json(row.spread, currency);
  }
  if (row.corrects.empty()) return;
  object["corrects"] = row.corrects;
  object["corrected_kind"] = row.line_name();
  object["corrected_gpu_hours"] = hours_json(row.time);
  object["reason"] = row.reason;
}

Json pool_json(const chargeback::PoolBalance& pool, const Currency& currency) {
  Json object = {{"pool", text_or_null(pool.pool)},
                 {"gpu_hours", hours_json(pool.time)},
                 {"computed", cost_json(pool.computed, currency)},
                 {"invoiced", cost_json(pool.invoiced, currency)},
                 {"difference", cost_json(pool.difference(), currency)},
                 {"effective_price", nullptr}};
  if (const std::optional<Money> price = pool.effective_price()) {
    object["effective_price"] = queries::price_decimal(*price, currency, queries::kPriceDigits);
  }
  return object;
}

Json invoice_json(const Shown& shown) {
  const Currency& currency = shown.bill.scope.currency;
  const chargeback::Reconciliation& reconciliation = *shown.reconciliation;
  const chargeback::Account& account = *shown.account;
  Json pools = Json::array();
  for (const chargeback::PoolBalance& pool : reconciliation.pools) {
    pools.push_back(pool_json(pool, currency));
  }
  Json lines = Json::array();
  for (const chargeback::InvoiceLine& line : reconciliation.lines_without_usage) {
    lines.push_back(
        {{"name", text_or_null(line.name)}, {"amount", cost_json(line.amount, currency)}});
  }
  return {{"file", account.invoice->file},
          {"form", account.invoice->by_node ? "focus" : "table"},
          {"total", cost_json(reconciliation.invoiced, currency)},
          {"at_effective_price", account.method.effective_price},
          {"pools", pools},
          {"unmatched",
           {{"amount", cost_json(reconciliation.without_usage, currency)},
            {"in_total", !(account.invoice->by_node && account.method.matched_only)},
            {"lines", lines},
            {"not_invoiced", reconciliation.not_invoiced}}}};
}

Json budgets_json(const Shown& shown) {
  const billing::Scope& scope = shown.bill.scope;
  Json list = Json::array();
  for (const chargeback::BudgetState& budget : shown.budgets) {
    list.push_back(
        {{"team", budget.team},
         {"month", chargeback::month_name(scope.window.start, scope.calendar)},
         {"budget", cost_json(budget.amount, scope.currency)},
         {"spent", cost_json(budget.spent, scope.currency)},
         {"projected", cost_json(budget.projected, scope.currency)},
         {"over", budget.spent ? Json(budget.over()) : Json(nullptr)},
         {"projected_over", budget.projected ? Json(budget.projected_over()) : Json(nullptr)}});
  }
  return list;
}

Json closure_json(const chargeback::Closure& closure) {
  return {{"month", closure.month},
          {"closed_at", rfc3339(closure.closed_at)},
          {"version", closure.program},
          {"accepted", closure.accepted}};
}

}  // namespace

std::string account_json(const Shown& shown) {
  const chargeback::Account& account = *shown.account;
  Json document = queries::bill_document(shown.with_every_row(), options_of(account));
  for (std::size_t i = 0; i < shown.rows.size(); ++i) {
    add_to_row(document["rows"][i], shown.rows[i], shown);
  }
  document["spread"] = account.method.spread;
  if (shown.reconciliation != nullptr) document["invoice"] = invoice_json(shown);
  if (!shown.budgets.empty()) document["budgets"] = budgets_json(shown);
  if (account.closure) document["closed"] = closure_json(*account.closure);
  // The config names every team.
  if (account.closure && shown.bill.scope.filter_note.empty()) {
    document["closed"].update({{"cluster", text_or_null(account.closure->cluster)},
                               {"prices", account.closure->price_flags},
                               {"config_file", text_or_null(account.closure->config_file)},
                               {"config", text_or_null(account.closure->config_text)}});
  }
  return queries::dumped(document);
}

std::string explanation_json(const billing::Explanation& explanation,
                             const chargeback::Account& closed) {
  Json document = queries::explanation_document(explanation, options_of(closed));
  document["closed"] = closure_json(*closed.closure);
  return queries::dumped(document);
}

}  // namespace gputally::month_end
