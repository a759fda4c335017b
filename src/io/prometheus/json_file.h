#pragma once

#include <string>

#include "base/core/error.h"
#include "io/prometheus/input.h"
#include "io/prometheus/series_table.h"

namespace gputally::prometheus {

// Reads JSON replies that follow one another, holding one at a time in memory.
Result<void> read_json_file(Input& input, const std::string& place, SeriesTable& table);

}  // namespace gputally::prometheus
