#pragma once

#include <optional>
#include <vector>

#include "account/billing/item_builder.h"
#include "account/chargeback/account.h"
#include "app/queries/usage_source.h"
#include "optimise/waste/analyst.h"

namespace gputally::month_end {

struct FleetRequest {
  billing::BillRequest bill;  // Without a filter: a pool's cost is divided among all its holders.
  billing::Grain grain = billing::Grain::workload;
  std::optional<waste::Request> waste;
  bool stretches = false;
};

struct FleetReading {
  chargeback::Account account;  // At the tariff's prices, with nothing reconciled or spread.
  std::optional<waste::Report> waste;
  std::vector<billing::Stretch> stretches;
};

// All from one pass over the source.
Result<FleetReading> read_fleet(const queries::UsageSource& source, FleetRequest request,
                                const billing::Tariff& tariff, const queries::Listeners& listeners);

}  // namespace gputally::month_end
