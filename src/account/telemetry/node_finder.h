#pragma once

#include <vector>

#include "account/telemetry/card_series.h"
#include "account/telemetry/kube_series.h"

namespace gputally::telemetry {

// Sets each series' node to one that kube-state-metrics knows: by the exporter's host name, another
// label, the pod in the series, or another series of the same host or card. Where none of those
// match, the node is the host name as it stands.
void find_nodes(std::vector<CardSeries>& series, const KubeSeries& kube);

}  // namespace gputally::telemetry
