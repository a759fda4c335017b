#pragma once

#include <vector>

#include "account/attribution/moment.h"
#include "account/attribution/occupants.h"

namespace gputally::attribution {

// Divides one observed card or MIG instance among its occupants, and adds the parts. Under each
// basis they sum to the unit's size.
void split_unit(std::size_t card, const UnitMoment& unit, const Occupants& occupants,
                std::vector<Part>& parts);

}  // namespace gputally::attribution
