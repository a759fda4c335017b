#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"
#include "io/prometheus/series_table.h"

namespace gputally::prometheus {

// Adds to `table` the samples in `range` from one JSON value: a reply of the query API (vector or
// matrix), one series of it, a line of VictoriaMetrics' export, or an array of these. Error replies
// and partial ones are refused. Returns the server's harmless remarks.
Result<std::vector<std::string>> read_json_reply(std::string_view json, Interval range,
                                                 SeriesTable& table);

// The server's own words, if `json` is an error reply of the query API.
std::optional<std::string> error_in_reply(std::string_view json);

// Whether `text` is a web page, where metrics were expected.
bool looks_like_html(std::string_view text);

// Here because simdjson does it, and its header is slow to compile.
bool is_utf8(std::string_view text);

}  // namespace gputally::prometheus
