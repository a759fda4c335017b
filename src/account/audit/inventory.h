#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "io/kube/value.h"

// What the audit keeps of Kubernetes objects. Of the environment, that is one variable.
namespace gputally::audit {

inline constexpr std::string_view kVariable = "NVIDIA_VISIBLE_DEVICES";

struct Mount {
  std::string host_path;  // Empty for other kinds of volume.
  std::string path;
};

struct Container {
  std::string name;
  bool asks_for_gpu = false;
  bool privileged = false;
  bool sys_admin = false;
  std::optional<std::string> variable;
  bool variable_hidden = false;  // It is set, from somewhere that the pod does not show.
  bool has_env_from = false;
  std::vector<Mount> mounts;  // Only those that may lead to a card.
};

struct Pod {
  std::string name_space;
  std::string name;
  std::string uid;
  std::string node;
  std::string owner_kind;
  std::string owner_name;
  std::string runtime_class;
  bool finished = false;
  bool operator_label = false;
  bool kai_fraction = false;
  double whole_cards = 0;                // Its containers' nvidia.com/gpu.
  std::vector<std::string> cdi_devices;  // NVIDIA's, from annotations.
  std::vector<Container> containers;     // Init and ephemeral ones too.

  [[nodiscard]] bool asks_for_gpu() const;
};

struct Node {
  bool has_gpus = false;
  double whole_cards = 0;  // Its nvidia.com/gpu, if it offers cards in no other form.
};

using PodName = std::pair<std::string, std::string>;

struct Inventory {
  std::map<PodName, Pod> pods;
  std::map<std::string, Node> nodes;
  std::set<std::string> dra_nodes;  // Those with a ResourceSlice of GPUs.
  std::string nodes_fault;          // Why the nodes could not be read.

  // Takes a pod, node or ResourceSlice in place of any of the same name. False for another kind.
  Result<bool> put(const kube::Value& object);
};

PodName pod_name(const kube::Value& pod);

// Whether `path` is `folder` or lies in it.
bool is_within(std::string_view path, std::string_view folder);

// The toolkit gives a container the card that each mount in here is named after.
inline constexpr std::string_view kDeviceList = "/var/run/nvidia-container-devices";

}  // namespace gputally::audit
