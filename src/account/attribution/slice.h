#pragma once

#include <span>
#include <vector>

#include "account/records/profile.h"
#include "account/telemetry/cluster.h"

namespace gputally::attribution {

// One cluster's usage in each of `periods`, which follow one another without a gap.
Result<std::vector<records::Period>> attribute_slice(
    const telemetry::Cluster& cluster, std::span<const Interval> periods, records::Detail detail,
    records::Minutes minutes = records::Minutes::all);

}  // namespace gputally::attribution
