#pragma once

#include <string>
#include <vector>

#include "app/month_end/charge.h"

namespace gputally::month_end {

// What a month can be closed in spite of, as --accept spells it.
inline constexpr const char* kUnfinished = "unfinished";
inline constexpr const char* kIncomplete = "incomplete";
inline constexpr const char* kUnpriced = "unpriced";

struct CloseRequest {
  ChargeRequest charge;  // Its window is the month, and its source the ledger.
  // The time, cluster, config and price flags, to be kept with the figures.
  chargeback::Closure record;
  std::vector<std::string> accept;
  std::string reason;  // For any adjustments, beside the cause that is found.
  bool dry_run = false;
};

// Freezes a month that is open, with the adjustments that earlier closed months now need, and
// returns it as it was stored. Nothing is written until all of it is known.
Result<chargeback::Account> close_month(const queries::UsageSource& source, CloseRequest request,
                                        billing::Tariff tariff,
                                        const queries::Listeners& listeners);

}  // namespace gputally::month_end
