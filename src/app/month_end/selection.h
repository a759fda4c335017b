#pragma once

#include <string>
#include <vector>

#include "account/billing/labels.h"
#include "account/chargeback/account.h"

namespace gputally::month_end {

// How to show an account, which always holds the whole fleet.
struct Selection {
  std::vector<std::string> by;  // Empty for the account's own.
  std::vector<std::string> namespaces;
  std::vector<std::string> teams;
  billing::NameTest name_test;

  [[nodiscard]] bool admits_team(const std::string& team) const;
};

// An account as the rows of a bill.
struct Shown {
  const chargeback::Account* account = nullptr;
  // Usage in a bill's order, then reconciliation, then adjustments. Their keys follow Bill::by.
  std::vector<chargeback::Entry> rows;
  billing::Bill bill;  // Its rows are the usage among those, and its total cost is of them all.
  std::vector<chargeback::BudgetState> budgets;
  const chargeback::Reconciliation* reconciliation = nullptr;  // Only for the whole fleet.
  bool has_spread = false;

  // The same bill with a row for each of `rows`. Only usage has hours there, and a true kind.
  [[nodiscard]] billing::Bill with_every_row() const;
  // Of a reconciliation row; empty for everything.
  [[nodiscard]] std::string pool_of(const chargeback::Entry& row) const;
};

// The account must outlive the result.
Result<Shown> select(const chargeback::Account& account, const Selection& selection);

}  // namespace gputally::month_end
