#pragma once

#include <string>
#include <vector>

#include "optimise/loadtest/stage.h"

namespace gputally::loadtest {

// Reads what inference-perf, guidellm and `vllm bench serve` save: files, or folders of them.
// Refuses an objective about which they tell nothing.
Result<Run> import_run(const std::vector<std::string>& paths, const Objectives& objectives);

}  // namespace gputally::loadtest
