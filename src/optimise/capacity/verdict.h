#pragma once

#include <vector>

#include "optimise/capacity/memo.h"

namespace gputally::capacity {

// Sets what the pool needs now and at the horizon, and its verdict.
void judge(Pool& pool, const Settings& settings, Interval window);

// Whether a purchase is about this pool.
bool is_about(const Purchase& request, const Pool& pool);

// The gravest of the judged pools' verdicts: buying comes before measuring, and that before none.
Verdict conclude(const std::vector<Pool>& pools, const std::optional<Purchase>& request);

}  // namespace gputally::capacity
