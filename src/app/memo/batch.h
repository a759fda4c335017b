#pragma once

#include <vector>

#include "app/memo/memo.h"

namespace gputally::memo {

// Plans the request's jobs, and gives each pool that has any its Batch. A job without a model goes
// to `preferred`, and a model that the fleet lacks becomes a pool of no cards.
Result<void> plan_batches(const Request& request, std::size_t preferred, const Calendar& calendar,
                          std::vector<capacity::Pool>& pools);

}  // namespace gputally::memo
