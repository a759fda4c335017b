#pragma once

#include <vector>

#include "app/memo/memo.h"

namespace gputally::memo {

// Plans the request's jobs. Each pool that has any becomes as in `without_past_jobs`, and gets its
// Batch. A job without a model goes to `preferred`, and a model that the fleet lacks becomes a pool
// of no cards.
Result<void> plan_batches(const Request& request, std::size_t preferred,
                          const std::vector<capacity::Pool>& without_past_jobs,
                          const Calendar& calendar, std::vector<capacity::Pool>& pools);

}  // namespace gputally::memo
