#pragma once

#include "account/outcomes/attempts.h"

// The steps of workflows, summed and one by one.
namespace gputally::outcomes {

// Each workflow's, in the order in which they usually run. `lost` is for each attempt.
std::vector<StepRow> step_rows(const traces::Activity& activity, const Charges& charges,
                               const Attempts& attempts, const std::vector<bool>& lost);

// Fills in the report's calls, for the trace whose id starts with `id`.
Result<void> list_calls(const traces::Activity& activity, const Charges& charges,
                        std::string_view id, Report& report);

}  // namespace gputally::outcomes
