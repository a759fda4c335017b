#pragma once

#include <string>

#include "app/server/options.h"

namespace gputally::server {

// Fills `folder` with a simulated ledger that has something for every page, and points the options
// at it: a small fleet's September, closed, then a larger one's week in October, with traces.
Result<void> prepare_demo(const std::string& folder, Options& options);

}  // namespace gputally::server
