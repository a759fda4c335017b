#pragma once

#include "account/outcomes/attempts.h"

namespace gputally::outcomes {

// Each workflow on each of its models, the cheapest for a verified outcome first. Each is repriced
// on the models that the request names, and in a comparison on the workflow's other models.
Result<std::vector<Variant>> compare_variants(const traces::Activity& activity,
                                              const Charges& charges, const Attempts& attempts,
                                              const token_prices::PriceBook& book,
                                              const Request& request);

}  // namespace gputally::outcomes
