#pragma once

#include <optional>
#include <string>
#include <vector>

#include "account/billing/bill.h"
#include "account/chargeback/budgets.h"
#include "account/chargeback/reconcile.h"

// All that is said of one window's chargeback, as plain values. Closing a month stores exactly
// this, so what is shown of it depends on nothing else.
namespace gputally::chargeback {

// A finding of waste, in words that name nothing but its own team's.
struct Finding {
  std::string team;  // Empty for the platform.
  std::string kind;
  std::string name_space;
  std::string workload;  // As in a sheet, or what the finding is about if that is no one workload.
  std::string summary;
  std::string action;
  std::optional<Money> cost;
};

// The month before, for statements to compare with.
struct Previous {
  std::string month;
  bool closed = false;
  bool complete = false;
  Sheet sheet;  // By statement_fields().
};

// An earlier month's invoice, as it was given again at this close.
struct Reissue {
  std::string month;
  Invoice invoice;
};

struct Closure {
  std::string month;
  Instant closed_at;
  std::string program;                // Its version.
  std::vector<std::string> accepted;  // The faults that it was closed with.
  std::string config_file;
  std::string config_text;
  std::vector<std::string> price_flags;
  std::string cluster;  // Empty for all.
  bool masked = false;
  std::vector<Reissue> reissues;
};

struct Account {
  billing::Bill bill;  // At the tariff's prices. Its rows are not used.
  bool simulated = false;
  std::string source;
  Method method;
  Sheet sheet;
  std::optional<Invoice> invoice;
  std::optional<Reconciliation> reconciliation;
  std::vector<BudgetState> budgets;
  std::optional<Previous> previous;
  std::vector<Finding> findings;
  bool looked_for_waste = false;
  std::optional<Closure> closure;
};

}  // namespace gputally::chargeback
