#pragma once

#include <optional>
#include <string>
#include <vector>

#include "account/billing/bill.h"
#include "account/chargeback/sheet.h"
#include "base/config/chargeback.h"

namespace gputally::chargeback {

struct BudgetState {
  std::string team;
  Money amount;
  std::optional<Money> spent;
  std::optional<Money> projected;  // At the month's end, if the rest goes as the covered time did.

  [[nodiscard]] bool over() const { return spent > amount; }
  [[nodiscard]] bool projected_over() const { return projected > amount; }
};

// Whether the window runs from a month's start, and no further than its end.
bool is_month_so_far(Interval window, const Calendar& calendar);

// For each team with a budget in the month of such a window, by name. `sheet` has no adjustments.
std::vector<BudgetState> budget_states(const std::vector<config::Budget>& budgets,
                                       const Sheet& sheet, const billing::Scope& scope);

}  // namespace gputally::chargeback
