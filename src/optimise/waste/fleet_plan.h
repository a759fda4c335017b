#pragma once

#include "optimise/waste/plan.h"

namespace gputally::waste {

// Carries the plan's moves through to one pool's nodes: adds the finding on its free cards, and to
// `report` its nodes before and after, and what is saved.
Result<void> plan_pool(const PoolName& name, const Observations& seen, Duration time_limit,
                       Plan& plan, Report& report);

}  // namespace gputally::waste
