#pragma once

#include <string>

#include "account/chargeback/reconcile.h"
#include "app/terminal/flags.h"

namespace gputally::cli {

// From a computed cost to what each team is charged, for `report`, `demo` and `ledger close`.
struct ChargebackFlags {
  std::string invoice;
  chargeback::Method method;
  std::string statements;

  void declare(Command& command);
  [[nodiscard]] Result<void> check() const;
  // Whether any changes the figures.
  [[nodiscard]] bool reprices() const { return !invoice.empty() || method.spread; }
};

}  // namespace gputally::cli
