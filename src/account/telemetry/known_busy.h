#pragma once

#include <limits>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/series.h"

namespace gputally::telemetry {

// The UUID labels of whole cards whose GPU_UTIL is known at every moment of `range` less its
// margins, so that nothing need stand in for it, and stays under `below`. Stops once they fill
// `most_bytes`.
Result<std::vector<std::string>> cards_with_known_busy(
    const std::vector<prometheus::SeriesRef>& series, Interval range, std::size_t most_bytes,
    double below = std::numeric_limits<double>::infinity());

}  // namespace gputally::telemetry
