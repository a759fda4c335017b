#include "account/audit/inventory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/core/text.h"

namespace gputally::audit {
namespace {

using kube::Value;

// Several times what Kubernetes supports.
constexpr std::size_t kMostObjects = 1'000'000;
constexpr const char* kGivePods = "Give what `kubectl get pods -A -o json` prints, unchanged.";

// From GPU feature discovery, node feature discovery (10de is NVIDIA) and the clouds.
constexpr std::array kGpuLabels = {"nvidia.com/gpu.present",
                                   "nvidia.com/gpu.count",
                                   "nvidia.com/gpu.product",
                                   "feature.node.kubernetes.io/pci-10de.present",
                                   "feature.node.kubernetes.io/pci-0300_10de.present",
                                   "feature.node.kubernetes.io/pci-0302_10de.present",
                                   "cloud.google.com/gke-accelerator",
                                   "k8s.amazonaws.com/accelerator",
                                   "karpenter.k8s.aws/instance-gpu-count",
                                   "kubernetes.azure.com/accelerator"};

// Reading a field of the wrong type as empty would hide a finding.
Result<std::vector<Value>> objects_in(const Value& parent, std::string_view field) {
  const Value list = parent[field];
  std::vector<Value> items = list.items();
  if (!list.exists() || (list.is_list() && std::ranges::all_of(items, &Value::is_map)))
    return items;
  return bad_input(fmt::format("a pod's {} is not a list of objects", field), kGivePods);
}

// Quantities are text in Kubernetes' output, and often numbers in what people write.
double quantity(const Value& value) {
  return value.number().value_or(parse_number(value.text()).value_or(1));
}

bool is_gpu_resource(std::string_view name) {
  return name.starts_with("nvidia.com/mig") || name.contains("gpu");
}

std::string normal_path(const std::string& written) {
  std::string path = std::filesystem::path("/" + written).lexically_normal().string();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

bool asks_for_gpu(const Value& resources) {
  for (const char* side : {"limits", "requests"}) {
    for (const auto& [name, amount] : resources[side].members()) {
      if (is_gpu_resource(name) && quantity(amount) > 0) return true;
    }
  }
  return !resources["claims"].items().empty();
}

// The last entry of a name wins.
Result<void> read_variable(const Value& spec, Container& container) {
  container.has_env_from = !TRY(objects_in(spec, "envFrom")).empty();
  for (const Value& entry : TRY(objects_in(spec, "env"))) {
    if (entry["name"].text() != kVariable) continue;
    const Value value = entry["value"];
    if (value.exists() && !value.is_text()) {
      return bad_input(fmt::format("the value of {} is not text", kVariable), "Put it in quotes.");
    }
    container.variable_hidden = entry["valueFrom"].exists() || value.text().contains("$(");
    container.variable = container.variable_hidden ? "" : value.text();
  }
  return {};
}

Result<void> read_security(const Value& context, Container& container) {
  if (context["privileged"].exists() && !context["privileged"].boolean()) {
    return bad_input("privileged is neither true nor false", "Write it without quotes.");
  }
  container.privileged = context["privileged"].boolean().value_or(false);
  for (const Value& added : context["capabilities"]["add"].items()) {
    const std::string name = lower_case(added.text());
    if (name.ends_with("sys_admin") || name == "all") container.sys_admin = true;
  }
  return {};
}

Result<Container> read_container(const Value& spec,
                                 const std::map<std::string, std::string>& host_paths) {
  Container container{.name = spec["name"].text(), .asks_for_gpu = asks_for_gpu(spec["resources"])};
  TRY(read_variable(spec, container));
  TRY(read_security(spec["securityContext"], container));
  for (const Value& entry : TRY(objects_in(spec, "volumeMounts"))) {
    Mount mount{.path = normal_path(entry["mountPath"].text())};
    if (const auto volume = host_paths.find(entry["name"].text()); volume != host_paths.end()) {
      mount.host_path = normal_path(volume->second + "/" + entry["subPath"].text());
    }
    if (!mount.host_path.empty() || is_within(mount.path, kDeviceList)) {
      container.mounts.push_back(std::move(mount));
    }
  }
  return container;
}

Result<void> read_containers(const Value& object, Pod& pod) {
  const Value spec = object["spec"];
  std::map<std::string, std::string> host_paths;
  for (const Value& volume : TRY(objects_in(spec, "volumes"))) {
    const Value path = volume["hostPath"]["path"];
    if (path.exists()) host_paths[volume["name"].text()] = path.text();
  }
  // An ephemeral container stays in the spec after it has ended, and never runs again.
  std::set<std::string> ended;
  for (const Value& status : object["status"]["ephemeralContainerStatuses"].items()) {
    if (status["state"]["terminated"].exists()) ended.insert(status["name"].text());
  }
  for (const char* field : {"initContainers", "containers", "ephemeralContainers"}) {
    for (const Value& container : TRY(objects_in(spec, field))) {
      if (ended.contains(container["name"].text())) continue;
      pod.containers.push_back(TRY(read_container(container, host_paths)));
    }
  }
  for (const Value& container : spec["containers"].items()) {
    const Value cards = container["resources"]["limits"]["nvidia.com/gpu"];
    if (cards.exists()) pod.whole_cards += quantity(cards);
  }
  return {};
}

void read_annotations(const Value& annotations, Pod& pod) {
  pod.kai_fraction = annotations["gpu-fraction"].exists() || annotations["gpu-memory"].exists();
  for (const auto& [key, value] : annotations.members()) {
    if (!key.contains("cdi.k8s.io/")) continue;
    const std::string devices = value.text();
    for (const std::string_view device : split(devices, ", ")) {
      if (device.contains("nvidia.com/")) pod.cdi_devices.emplace_back(device);
    }
  }
}

Result<Pod> read_pod(const Value& object) {
  const Value metadata = object["metadata"];
  const std::string phase = object["status"]["phase"].text();
  Pod pod{.uid = metadata["uid"].text(),
          .node = object["spec"]["nodeName"].text(),
          .runtime_class = object["spec"]["runtimeClassName"].text(),
          .finished = phase == "Succeeded" || phase == "Failed",
          .operator_label =
              metadata["labels"]["app.kubernetes.io/managed-by"].text() == "gpu-operator"};
  std::tie(pod.name_space, pod.name) = pod_name(object);
  if (pod.name.empty() || !object["spec"]["containers"].exists()) {
    return bad_input("a pod has no name or no containers", kGivePods);
  }
  for (const Value& owner : metadata["ownerReferences"].items()) {
    if (!pod.owner_kind.empty() && owner["controller"].boolean() != true) continue;
    pod.owner_kind = owner["kind"].text();
    pod.owner_name = owner["name"].text();
  }
  read_annotations(metadata["annotations"], pod);
  TRY(read_containers(object, pod));
  return pod;
}

Node read_node(const Value& object) {
  Node node;
  bool other_forms = false;
  for (const char* field : {"allocatable", "capacity"}) {
    // A count of 0 still shows cards: their device plugin is down, or offers them by another name.
    for (const auto& [name, amount] : object["status"][field].members()) {
      if (!is_gpu_resource(name)) continue;
      node.has_gpus = true;
      if (name == "nvidia.com/gpu") node.whole_cards = quantity(amount);
      other_forms = other_forms || (name != "nvidia.com/gpu" && quantity(amount) > 0);
    }
  }
  if (other_forms) node.whole_cards = 0;
  for (const char* key : kGpuLabels) {
    const std::string value = object["metadata"]["labels"][key].text();
    if (!value.empty() && value != "false" && value != "0") node.has_gpus = true;
  }
  return node;
}

// The API server leaves the kind out of a list's items.
std::string kind_of(const Value& object) {
  if (object["kind"].exists()) return object["kind"].text();
  if (object["spec"]["containers"].exists()) return "Pod";
  if (object["spec"]["pool"].exists()) return "ResourceSlice";
  const Value status = object["status"];
  return status["nodeInfo"].exists() || status["allocatable"].exists() ? "Node" : "";
}

}  // namespace

bool Pod::asks_for_gpu() const {
  return kai_fraction || std::ranges::any_of(containers, &Container::asks_for_gpu);
}

PodName pod_name(const Value& pod) {
  const Value metadata = pod["metadata"];
  const std::string name_space = metadata["namespace"].text();
  return {name_space.empty() ? "default" : name_space,
          metadata[metadata["name"].exists() ? "name" : "generateName"].text()};
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

Result<bool> Inventory::put(const Value& object) {
  if (pods.size() + nodes.size() + dra_nodes.size() > kMostObjects) {
    return bad_input("there are more than a million objects", "Audit one cluster at a time.");
  }
  const std::string kind = kind_of(object);
  if (kind == "Pod") {
    pods.insert_or_assign(pod_name(object), TRY(read_pod(object)));
  } else if (kind == "Node") {
    nodes.insert_or_assign(object["metadata"]["name"].text(), read_node(object));
  } else if (kind != "ResourceSlice") {
    return false;
  } else if (object["spec"]["driver"].text() == "gpu.nvidia.com") {
    dra_nodes.insert(object["spec"]["nodeName"].text());
  }
  return true;
}

}  // namespace gputally::audit
