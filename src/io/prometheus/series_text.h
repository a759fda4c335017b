#pragma once

#include <string_view>

#include "base/core/error.h"
#include "io/prometheus/series.h"

namespace gputally::prometheus {

// Removes `metric{label="value",...}` from the front of a line of Prometheus text or OpenMetrics.
// Quoted names, as in `{"a.metric","a.label"="value"}`, are read too.
Result<SeriesName> take_series_name(std::string_view& line);

// The error for a line that has `rest` where `expected` should be.
std::unexpected<Error> syntax_error(std::string_view expected, std::string_view rest);

}  // namespace gputally::prometheus
