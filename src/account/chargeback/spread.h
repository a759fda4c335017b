#pragma once

#include <string>
#include <vector>

#include "account/billing/tariff.h"
#include "account/chargeback/sheet.h"

namespace gputally::chargeback {

// Moves each pool's platform lines to the team that it is dedicated to, or else to its holders in
// proportion to their direct cost. A pool without either keeps them. No direct cost changes.
void spread(Sheet& sheet, const billing::Tariff& tariff, std::vector<std::string>& warnings);

}  // namespace gputally::chargeback
