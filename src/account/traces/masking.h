#pragma once

#include "account/traces/recording.h"
#include "base/core/mask.h"

namespace gputally::traces {

// Hides every name but those of models, providers, clusters and evaluations. Namespaces, pods and
// workloads get the hashes that they have on a bill, so the two still join.
void mask_names(Recording& recording, const Mask& mask);

}  // namespace gputally::traces
