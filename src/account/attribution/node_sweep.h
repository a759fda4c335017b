#pragma once

#include <span>
#include <vector>

#include "account/attribution/tenure.h"

namespace gputally::attribution {

struct NodeTenures {
  std::vector<Tenure> tenures;
  Intervals without_cards;  // When no card of the node was known, so that requests held nothing.
};

// Applies the rules wherever something that they depend on changes within `window`. The tenures
// point into `cards`, which are the node's.
NodeTenures sweep_node(const telemetry::Cluster& cluster, const telemetry::NodeTelemetry& node,
                       std::span<const telemetry::CardHistory> cards, Interval window);

}  // namespace gputally::attribution
