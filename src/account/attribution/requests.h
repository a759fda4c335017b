#pragma once

#include <vector>

#include "account/attribution/moment.h"
#include "account/attribution/offer.h"

namespace gputally::attribution {

// Replicas of one card or instance that the agent or the exporter showed to be a pod's.
struct Placement {
  telemetry::PodName pod;
  const MigShape* shape = nullptr;
  int replicas = 0;
};

bool asks_kai(const Asker& asker);

// Gives each request that `placed` does not account for its share out of the node's free,
// unattributed and unknown parts. What they leave of those is free.
void draw_requests(const NodeMoment& node, const Offer& offer, std::vector<Placement> placed,
                   std::vector<Part>& parts);

}  // namespace gputally::attribution
