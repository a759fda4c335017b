#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"

// The kubelet's PodResources service: which devices it offers, and which it gave to whom.
namespace gputally::kubelet {

// From a device plug-in.
struct Device {
  std::string resource;  // "nvidia.com/gpu".
  std::string id;
};

// From a DRA claim. Kubelets before 1.31 give only the CDI names.
struct ClaimedDevice {
  std::string driver, pool, name;
  std::vector<std::string> cdi_names;
};

// What all of a pod's containers have, so a device may appear twice.
struct Pod {
  std::string name_space, name;
  std::vector<Device> devices;
  std::vector<ClaimedDevice> claimed;
};

struct Resources {
  std::vector<Pod> pods;
  std::optional<std::vector<Device>> offered;  // Old kubelets do not say.
};

Result<Resources> read_resources(const std::string& socket, Duration timeout);

Result<std::vector<Pod>> decode_pods(std::string_view message);
Result<std::vector<Device>> decode_offered(std::string_view message);

}  // namespace gputally::kubelet
