#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/prometheus/source.h"

namespace gputally::prometheus {

// A string literal that PromQL reads back as exactly `text`.
std::string promql_string(std::string_view text);

// A series selector such as {job="a",pod=~"b|c"}.
std::string promql_selector(const std::vector<Matcher>& matchers);

}  // namespace gputally::prometheus
