#pragma once

#include <vector>

#include "account/outcomes/infrastructure.h"
#include "io/opencost/allocation.h"

namespace gputally::outcomes {

// Adds what OpenCost charged in `window`, less what the bill has charged, so the bill comes first.
// An allocation is spread evenly over its interval, and one that comes twice counts once.
void add_allocations(const std::vector<opencost::Allocation>& allocations, Interval window,
                     Infrastructure& into);

}  // namespace gputally::outcomes
