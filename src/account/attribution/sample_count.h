#pragma once

#include <span>

#include "account/records/usage.h"
#include "account/telemetry/cluster.h"

namespace gputally::attribution {

// Sets each period's `samples` and `samples_around`. It counts only the series that every slice
// fetches whatever else it finds, so that the counts depend on the source alone.
Result<void> count_samples(const telemetry::Cluster& cluster, std::span<records::Period> periods);

}  // namespace gputally::attribution
