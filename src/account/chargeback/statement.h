#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "account/chargeback/account.h"

namespace gputally::chargeback {

// The fields by which a statement has its lines.
std::vector<std::string> statement_fields();

// The change from last month, in parts that sum to it exactly.
struct Drivers {
  Money started;  // Lines that last month lacked.
  Money ended;    // Lines that this month lacks.
  Money hours;    // More or fewer hours, at last month's price.
  Money price;    // The rest of the change in direct cost.
  Money spread;
  Money other;  // Reconciliation and adjustments.

  static constexpr std::array kParts = {&Drivers::started, &Drivers::ended,  &Drivers::hours,
                                        &Drivers::price,   &Drivers::spread, &Drivers::other};

  void add(const Drivers& more);
  [[nodiscard]] Money sum() const;
};

struct StatementLine {
  Entry now;
  bool has_ended = false;  // Only last month had it, so `now` has no amounts.
  std::string name_space;
  std::string workload;
  std::optional<Money> before;     // Known wherever the drivers are.
  std::optional<Drivers> drivers;  // Absent without a last month, or where a cost is unknown.
};

// One team's part of an account, and nothing of any other's.
struct Statement {
  std::string team;                  // Empty for the platform.
  std::vector<StatementLine> lines;  // Usage by falling cost, and then the rest.
  Entry total;
  std::optional<Money> before;
  std::optional<Drivers> drivers;
  std::optional<BudgetState> budget;
  std::vector<Finding> findings;  // The most to gain first.
};

// One for each team with a line in this month or the last, and one for the platform. Together they
// sum to the sheet.
std::vector<Statement> statements_of(const Account& account);

}  // namespace gputally::chargeback
