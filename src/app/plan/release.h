#pragma once

#include <functional>
#include <string>

#include "app/plan/cluster_plan.h"

// Lets waiting Jobs start when their turn comes. All that it knows is in the cluster, so it can be
// stopped and started at any time.
namespace gputally::plan {

struct ReleaseListeners {
  std::function<Result<void>(const ClusterJob& job, Instant now)> released;
  std::function<void(const std::string&)> warning;  // Each only once while it holds.
  std::function<void(const Error&)> setback;        // It will be tried again.
};

// Plans once, and releases the Jobs that are due now.
Result<void> release_due(const kube::Client& cluster, const ClusterRequest& request,
                         const ReleaseListeners& listeners);

// Does so again whenever a Job changes or a turn comes. It returns only with an error: if the first
// round cannot read the cluster, or the Jobs cannot be watched.
Result<void> keep_releasing(const kube::Client& cluster, const ClusterRequest& request,
                            const ReleaseListeners& listeners);

// One line, for people or as JSON.
std::string release_line(const ClusterJob& job, Instant now, queries::Format format);

}  // namespace gputally::plan
