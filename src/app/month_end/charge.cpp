#include "app/month_end/charge.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "account/chargeback/spread.h"
#include "account/chargeback/statement.h"
#include "account/ledger/closed_months.h"
#include "account/ledger/schema.h"
#include "app/month_end/closed.h"
#include "app/queries/masking.h"

namespace gputally::month_end {
namespace {

using chargeback::Account;
using chargeback::Previous;

std::vector<std::string> provider_ids_in(const chargeback::Sheet& sheet) {
  std::set<std::string> ids;
  for (const chargeback::Entry& entry : sheet.entries) {
    ids.insert(sheet.value(entry, "provider_id"));
  }
  return {ids.begin(), ids.end()};
}

Previous as_previous(const Account& account) {
  const billing::Scope& scope = account.bill.scope;
  return {.month = chargeback::month_name(scope.window.start, scope.calendar),
          .closed = account.closure.has_value(),
          .complete = scope.complete(),
          .sheet = grouped(account.sheet, chargeback::statement_fields())};
}

Result<std::optional<Account>> closed_in(const std::string& path, const std::string& month) {
  if (path.empty()) return std::nullopt;
  sql::Database ledger = TRY(ledger::open_ledger(path, ledger::Access::existing));
  if (std::ranges::count(TRY(ledger::closed_months(ledger)), month) == 0) return std::nullopt;
  return TRY(closed_account(ledger, month));
}

// A ledger also knows the nodes of the month before.
Result<std::vector<std::string>> known_nodes(const ChargeRequest& request, const Account& account) {
  if (request.ledger.empty()) return provider_ids_in(account.sheet);
  sql::Database ledger = TRY(ledger::open_ledger(request.ledger, ledger::Access::existing));
  return ledger::provider_ids(ledger);
}

// A misspelt team would stay within its budget for ever.
void warn_of_unknown_teams(Account& account, const billing::Tariff& tariff) {
  std::set<std::string> teams;
  for (const chargeback::Entry& entry : account.sheet.entries) {
    teams.insert(account.sheet.value(entry, "team"));
  }
  for (const billing::TeamRule& rule : tariff.teams) {
    teams.insert(rule.written.name);
  }
  for (const chargeback::BudgetState& budget : account.budgets) {
    if (teams.contains(budget.team)) continue;
    account.bill.scope.warnings.push_back(
        "No pod of team " + budget.team +
        " held a GPU, and no rule names it. Check its spelling under \"budgets\".");
  }
}

// The invoice is for the whole window, however little of it was measured.
void warn_of_unmeasured_time(Account& account) {
  billing::Scope& scope = account.bill.scope;
  if (scope.complete()) return;
  scope.warnings.push_back(fmt::format(
      "The invoice is also for {} without samples. {} the effective price is too high. Use a "
      "source that covers the whole month.",
      format_duration(total_length(scope.uncovered)),
      account.method.effective_price ? "The measured hours pay for that time too, as"
                                     : "The reconciliation holds what that time cost, and"));
}

}  // namespace

void apply_method(Account& account, const billing::Tariff& tariff) {
  billing::Scope& scope = account.bill.scope;
  if (account.invoice) {
    account.reconciliation =
        reconcile(account.sheet, *account.invoice,
                  {account.method, tariff.currency, tariff.pools.label}, scope.warnings);
    account.bill.has_prices = true;
    warn_of_unmeasured_time(account);
  }
  if (account.method.effective_price && account.sheet.total()) {
    std::erase_if(scope.warnings, [](const auto& text) { return text.starts_with("No price "); });
    scope.price_note.clear();
  }
  if (account.method.spread) spread(account.sheet, tariff, scope.warnings);
  if (!scope.snapshot && chargeback::is_month_so_far(scope.window, scope.calendar)) {
    account.budgets = budget_states(tariff.budgets, account.sheet, scope);
    warn_of_unknown_teams(account, tariff);
  }
}

void mask_teams(billing::Tariff& tariff, const queries::SourceFacts& source) {
  if (!source.masking) return;
  const auto mask = [&](std::string& team) {
    billing::BillRequest request{.teams = {team}};
    source.masking->apply(request, tariff);
    team = request.teams.front();
  };
  for (config::DedicatedPool& pool : tariff.pools.dedicated) {
    mask(pool.team);
  }
  for (config::Budget& budget : tariff.budgets) {
    mask(budget.team);
  }
}

Result<std::optional<Previous>> previous_month(const queries::UsageSource& source,
                                               const ChargeRequest& request,
                                               const chargeback::InvoiceFile& invoices,
                                               const billing::Tariff& tariff) {
  const Interval window = tariff.calendar.month_of(request.bill.window.start - kHour);
  const std::string month = chargeback::month_name(window.start, tariff.calendar);
  const std::optional<Account> closed = TRY(closed_in(request.ledger, month));
  if (closed && closed->closure->masked == (source.facts().masking != nullptr) &&
      closed->bill.scope.currency.code == tariff.currency.code) {
    return as_previous(*closed);
  }
  const billing::BillRequest bill{
      .window = window, .basis = request.bill.basis, .by = request.bill.by};
  Account account = TRY(read_fleet(source, {bill}, tariff, {})).account;
  if (account.bill.scope.covered == 0) return std::nullopt;
  account.method = request.method;
  if (invoices.whole_months && invoices.months.contains(month)) {
    account.invoice = invoices.months.at(month);
  }
  apply_method(account, tariff);
  return as_previous(account);
}

Result<Charged> charge(const queries::UsageSource& source, ChargeRequest request,
                       billing::Tariff tariff, const queries::Listeners& listeners) {
  billing::BillRequest& bill = request.bill;
  if (const auto& masking = source.facts().masking) masking->apply(bill, tariff);
  mask_teams(tariff, source.facts());
  Selection selection{.namespaces = std::exchange(bill.namespaces, {}),
                      .teams = std::exchange(bill.teams, {}),
                      .name_test = tariff.name_test};
  FleetReading reading =
      TRY(read_fleet(source, {.bill = bill, .waste = request.waste}, tariff, listeners));
  Account& account = reading.account;
  if (account.bill.scope.covered == 0 && account.sheet.entries.empty()) {
    return Charged{.account = std::move(account)};
  }

  // The invoice comes second: to stream it, the nodes must be known.
  chargeback::InvoiceFile invoices;
  if (!request.invoice.empty()) {
    invoices = TRY(chargeback::read_invoice(
        request.invoice, {tariff.currency, tariff.calendar, TRY(known_nodes(request, account))}));
    account.invoice = TRY(invoice_for(invoices, bill.window, tariff.calendar));
  }
  account.method = request.method;
  apply_method(account, tariff);
  if (request.with_previous)
    account.previous = TRY(previous_month(source, request, invoices, tariff));
  return Charged{std::move(account), std::move(reading.waste), std::move(selection)};
}

}  // namespace gputally::month_end
