#include "app/month_end/close.h"

#include <fmt/format.h>

#include <algorithm>

#include "account/chargeback/codec.h"
#include "account/chargeback/stretches.h"
#include "account/ledger/closed_months.h"
#include "account/ledger/reader.h"
#include "account/ledger/schema.h"
#include "app/month_end/closed.h"
#include "app/month_end/corrections.h"
#include "app/queries/figures_words.h"
#include "app/queries/report.h"
#include "base/render/numbers.h"

namespace gputally::month_end {
namespace {

using chargeback::Account;

struct Fault {
  std::string name;
  std::string cause;
  std::string cure;
};

Fault gap_fault(std::string_view lacking, const Intervals& gaps, const Calendar& calendar) {
  return {
      kIncomplete,
      fmt::format("it is not fully covered, as {} lacks {} in {}, the first from {} to {}", lacking,
                  format_duration(total_length(gaps)), render::counted(std::ssize(gaps), "gap"),
                  queries::local_time(gaps.front().start, calendar),
                  queries::local_time(gaps.front().end, calendar)),
      "collect what is missing"};
}

// One cluster's hours make the window count as covered, which would hide another's absence.
Result<std::optional<Fault>> first_gap(const billing::Scope& scope, sql::Database& ledger,
                                       const std::string& only_cluster) {
  if (!scope.uncovered.empty()) return gap_fault("the ledger", scope.uncovered, scope.calendar);
  for (const ledger::Cluster& cluster : TRY(ledger::list_clusters(ledger, kAllTime))) {
    if (!only_cluster.empty() || cluster.hours.empty()) continue;
    // One that ended before the month, or began after it, is not missed.
    const Interval life{cluster.hours.front().start, cluster.hours.back().end};
    const Intervals gaps = without({scope.window}, cluster.hours);
    if (gaps.empty() || life.clipped(scope.window).empty()) continue;
    return gap_fault("cluster " + cluster.name, gaps, scope.calendar);
  }
  return std::nullopt;
}

Result<std::vector<Fault>> faults_of(const Account& account, sql::Database& ledger,
                                     const chargeback::Closure& record) {
  const billing::Scope& scope = account.bill.scope;
  std::vector<Fault> faults;
  if (record.closed_at < scope.window.end) {
    faults.push_back(
        {kUnfinished,
         "it is unfinished until " + queries::local_time(scope.window.end, scope.calendar),
         "wait"});
  }
  if (const auto gap = TRY(first_gap(scope, ledger, record.cluster))) faults.push_back(*gap);
  if (!account.sheet.total()) {
    faults.push_back({kUnpriced, "it is partly unpriced, as some cards have no price",
                      "add prices (`gputally report` names the cards)"});
  }
  return faults;
}

// Returns the names of the faults, all of which were accepted.
Result<std::vector<std::string>> accepted_faults(const Account& account, sql::Database& ledger,
                                                 const CloseRequest& request) {
  std::vector<std::string> names;
  std::vector<std::string> causes;
  std::vector<std::string> cures;
  for (const Fault& fault : TRY(faults_of(account, ledger, request.record))) {
    names.push_back(fault.name);
    if (std::ranges::count(request.accept, fault.name) > 0) continue;
    causes.push_back(fault.cause);
    cures.push_back(fault.cure);
  }
  if (causes.empty()) return names;
  return bad_input(
      fmt::format("{} was not closed: {}", request.record.month, fmt::join(causes, "; ")),
      fmt::format("{}, or close it as it is with --accept {}. What comes later is then an "
                  "adjustment in the next close.",
                  queries::capitalised(fmt::format("{}", fmt::join(cures, ", "))),
                  fmt::join(names, ",")));
}

Result<void> store(const std::string& path, const Account& account,
                   const std::vector<billing::Stretch>& stretches,
                   const std::vector<std::string>& closed_before) {
  const ledger::ClosedMonth month{account.closure->month, account.closure->closed_at,
                                  chargeback::encode(account), chargeback::encode(stretches)};
  sql::Database ledger = TRY(ledger::open_ledger(path, ledger::Access::change));
  if (TRY(ledger::close_month(ledger, month, closed_before))) return {};
  if (std::ranges::count(TRY(ledger::closed_months(ledger)), month.month) > 0) return {};
  return failure(
      fmt::format("{}: another month was closed while {} was being worked out", path, month.month),
      "Nothing was stored. Run this again.");
}

}  // namespace

Result<Account> close_month(const queries::UsageSource& source, CloseRequest request,
                            billing::Tariff tariff, const queries::Listeners& listeners) {
  const ChargeRequest& charge = request.charge;
  sql::Database ledger = TRY(ledger::open_ledger(charge.ledger, ledger::Access::existing));
  const std::vector<std::string> closed_before = TRY(ledger::closed_months(ledger));
  mask_teams(tariff, source.facts());
  request.record.month = chargeback::month_name(charge.bill.window.start, tariff.calendar);
  request.record.masked = source.facts().masking != nullptr;
  // A config names namespaces and teams.
  if (request.record.masked) request.record.config_text.clear();

  chargeback::InvoiceFile invoices;
  if (!charge.invoice.empty()) {
    invoices = TRY(chargeback::read_invoice(
        charge.invoice, {tariff.currency, tariff.calendar, TRY(ledger::provider_ids(ledger))}));
  }
  std::vector<std::string> notices;
  queries::Listeners noting = listeners;
  noting.notice = [&](const std::string& notice) { notices.push_back(notice); };
  FleetReading reading = TRY(
      read_fleet(source, {charge.bill, billing::Grain::pod, charge.waste, true}, tariff, noting));
  Account& account = reading.account;
  std::vector<std::string>& warnings = account.bill.scope.warnings;
  // A month still to come is refused below, as unfinished.
  const bool is_over = charge.bill.window.end <= request.record.closed_at;
  if (is_over && account.bill.scope.covered == 0 && account.sheet.entries.empty() &&
      std::ranges::count(request.accept, kIncomplete) == 0) {
    return std::unexpected(queries::nothing_in(source, charge.bill.window));
  }
  warnings.insert(warnings.begin(), notices.begin(), notices.end());
  if (!charge.invoice.empty()) {
    account.invoice = TRY(invoice_for(invoices, charge.bill.window, tariff.calendar));
  }
  account.method = charge.method;
  apply_method(account, tariff);

  request.record.accepted = TRY(accepted_faults(account, ledger, request));
  request.record.program = GPUTALLY_VERSION;
  account.closure = request.record;
  match_stretches(reading.stretches, account);
  account.previous = TRY(previous_month(source, charge, invoices, tariff));
  TRY(add_adjustments(account, ledger, {source, request, invoices, tariff, listeners}));
  if (request.dry_run) return std::move(account);
  TRY(store(charge.ledger, account, reading.stretches, closed_before));
  return closed_account(ledger, request.record.month);
}

}  // namespace gputally::month_end
