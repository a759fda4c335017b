#pragma once

#include <vector>

#include "account/telemetry/card_series.h"
#include "account/telemetry/kube_series.h"
#include "base/core/mask.h"

namespace gputally::telemetry {

// The agent has no access to the API server: it knows an assignment's pod by name, perhaps masked,
// and a process's pod by UID. This gives both the names that the other sources use, gives
// assignments their UID, and enters the pods in `kube`. `mask` may be null.
void join_agents_pods(std::vector<CardSeries>& series, KubeSeries& kube, const Mask* mask);

}  // namespace gputally::telemetry
