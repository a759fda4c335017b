#pragma once

#include <string>

#include "account/agent/node.h"

namespace gputally::agent {

std::string snapshot_text(const Node& node);
std::string snapshot_json(const Node& node, const std::string& hostname);

}  // namespace gputally::agent
