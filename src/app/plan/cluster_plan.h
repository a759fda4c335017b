#pragma once

#include <string>
#include <vector>

#include "app/plan/cluster_state.h"
#include "app/plan/planned.h"
#include "app/plan/pools.h"

namespace gputally::plan {

struct ClusterRequest {
  ClusterScope scope;
  // The cards of the annotated Jobs. With none: the nodes' cards, less those of all other pods.
  Pools pools;
  int node_size = 0;
  Duration time_limit{};
  // Then a Job that cannot start while others stay is left out, so that the rest go on.
  bool to_release = false;
};

struct ClusterPlan {
  Planned planned;  // Its notes do not change as time passes, so each needs saying only once.
  std::vector<ClusterJob> due;  // Those whose turn it is.
  Instant next_turn = kDistantFuture;
};

// Plans the waiting Jobs around those that are released or running. If they do not all fit, the
// turns are those of a schedule in which few are late.
Result<ClusterPlan> plan_cluster(const ClusterState& state, const ClusterRequest& request,
                                 Instant now);

}  // namespace gputally::plan
