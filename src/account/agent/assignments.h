#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "account/agent/node.h"
#include "io/kubelet/pod_resources.h"

namespace gputally::agent {

inline constexpr std::string_view kDraDriver = "gpu.nvidia.com";

// The UUID of each DRA device, by its pool and name.
using DraDevices = std::map<std::pair<std::string, std::string>, std::string>;

// Matches the kubelet's devices to the node's units, and fills in `assignments`. A pod that is
// missing from complete assignments is a trespasser, so any doubt makes them not known.
void assign(Node& node, const kubelet::Resources& resources, const DraDevices& dra);

}  // namespace gputally::agent
