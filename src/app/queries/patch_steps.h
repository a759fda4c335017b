#pragma once

#include <vector>

#include "app/queries/patch_parts.h"

namespace gputally::queries {

// The GPU Operator reads one ConfigMap for all nodes, so that of one change has the settings of
// every change in `report`.
Result<std::vector<PatchStep>> steps_for(const waste::Change& change, const waste::Report& report);

}  // namespace gputally::queries
