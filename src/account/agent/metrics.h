#pragma once

#include <string>

#include "account/agent/node.h"

namespace gputally::agent {

// The reading in Prometheus's text format. docs/agent.md lists the series, which the bill reads.
std::string to_metrics(const Node& node, const std::string& hostname);

}  // namespace gputally::agent
