#include "account/chargeback/budgets.h"

#include <map>

#include "account/chargeback/invoice.h"

namespace gputally::chargeback {
namespace {

// Gaps that have passed stay unbilled, so only the time after the last sample is added.
std::optional<Money> projection(std::optional<Money> spent, const billing::Scope& scope) {
  const Intervals covered = without({scope.window}, scope.uncovered);
  if (!spent || covered.empty()) return std::nullopt;
  const Duration measured = total_length(covered);
  const Duration to_come = scope.calendar.month_of(scope.window.start).end - covered.back().end;
  const __int128 nanos = spent->nanos * (measured + to_come).count() / measured.count();
  return billing::rounded(nanos * billing::kFinePerNano, scope.currency);
}

}  // namespace

bool is_month_so_far(Interval window, const Calendar& calendar) {
  const Interval month = calendar.month_of(window.start);
  return window.start == month.start && window.end <= month.end;
}

std::vector<BudgetState> budget_states(const std::vector<config::Budget>& budgets,
                                       const Sheet& sheet, const billing::Scope& scope) {
  const std::string month = month_name(scope.window.start, scope.calendar);
  std::map<std::string, Money> amounts;
  for (const config::Budget& budget : budgets) {
    if (budget.month == month) amounts[budget.team] = budget.amount;
    if (budget.month.empty()) amounts.emplace(budget.team, budget.amount);
  }
  std::map<std::string, Entry> spent;
  for (const Entry& entry : sheet.entries) {
    if (entry.is_held()) spent[sheet.value(entry, "team")].add(entry);
  }
  std::vector<BudgetState> states;
  for (const auto& [team, amount] : amounts) {
    const std::optional<Money> total = spent[team].total();
    states.push_back({team, amount, total, projection(total, scope)});
  }
  return states;
}

}  // namespace gputally::chargeback
