#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "account/billing/bill_builder.h"
#include "app/cli/chargeback_flags.h"
#include "app/cli/usage_flags.h"

namespace gputally::cli {

inline constexpr const char* kOverBudget = "over-budget";
inline constexpr const char* kProjectedOverBudget = "projected-over-budget";

// The shape of a bill, for `report`, `demo` and `ledger close`.
struct ReportFlags {
  std::vector<std::string> by;
  std::vector<std::string> namespaces;
  std::vector<std::string> teams;
  bool activity = false;
  bool no_waste = false;
  std::vector<std::string> fail_on;
  ChargebackFlags chargeback;
  OutputFlags output;

  void declare(Command& command);
  // Before any source is read.
  [[nodiscard]] Result<void> check() const;
  [[nodiscard]] Result<Exit> print_bill(const Usage& usage) const;

  [[nodiscard]] billing::BillRequest bill_request(const Usage& usage) const;
  [[nodiscard]] bool is_focus() const { return output.format_name == "focus"; }
  [[nodiscard]] bool shows_waste(const Usage& usage) const;
  [[nodiscard]] bool fails_on(std::string_view condition) const;
  [[nodiscard]] bool fails_on_budgets() const {
    return fails_on(kOverBudget) || fails_on(kProjectedOverBudget);
  }
  // Writes the result and its warnings, and applies --fail-on incomplete.
  [[nodiscard]] Result<Exit> deliver(const std::string& text, const billing::Scope& scope) const;
  // For a window without any sample.
  [[nodiscard]] Exit refuse_empty(const Usage& usage, Interval window) const;
};

// The words of a list flag in lower case, each of which must be one of `choices`.
Result<std::vector<std::string>> chosen_from(std::string_view flag, std::vector<std::string> words,
                                             const std::vector<std::string>& choices);

}  // namespace gputally::cli
