#pragma once

#include <optional>
#include <string>
#include <vector>

#include "account/chargeback/invoice.h"
#include "account/chargeback/sheet.h"

namespace gputally::chargeback {

// The choices between a computed cost and what each team is charged.
struct Method {
  bool effective_price = false;  // Each pool's hours are repriced to what was paid for them.
  bool matched_only = false;     // What a FOCUS export holds beside the GPU nodes is left out.
  bool spread = false;
};

// One of the invoice's pools beside the usage that it paid for.
struct PoolBalance {
  std::string pool;  // Empty for everything that no other names.
  records::TotalGpuTime time = 0;
  std::optional<Money> computed;
  Money invoiced;

  [[nodiscard]] std::optional<Money> difference() const;
  // Per GPU-hour. There is none without any.
  [[nodiscard]] std::optional<Money> effective_price() const;
};

struct Reconciliation {
  Money invoiced;
  std::vector<PoolBalance> pools;
  // What matched nothing: amounts without usage, and pools or nodes without an amount.
  Money without_usage;
  std::vector<InvoiceLine> lines_without_usage;  // The costliest.
  std::vector<std::string> not_invoiced;
};

struct ReconcileTerms {
  Method method;
  Currency currency;
  std::string pool_label;  // Empty where the fleet is one pool.
};

// Makes the sheet sum to the invoice exactly, by entries for the difference or by repricing. Adds
// to `warnings` whatever deserves a look.
Reconciliation reconcile(Sheet& sheet, const Invoice& invoice, const ReconcileTerms& terms,
                         std::vector<std::string>& warnings);

}  // namespace gputally::chargeback
