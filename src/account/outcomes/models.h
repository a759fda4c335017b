#pragma once

#include "account/outcomes/charges.h"

namespace gputally::outcomes {

// Fills in how each model was priced and what each server cost, and warns of what was not priced.
void describe_models(const traces::Activity& activity, const Charges& charges, bool has_prices,
                     Report& report);

}  // namespace gputally::outcomes
