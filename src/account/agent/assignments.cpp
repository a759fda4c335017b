#include "account/agent/assignments.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/core/text.h"

namespace gputally::agent {
namespace {

constexpr std::size_t kUuidLength = 40;  // With its "GPU-".

// Its placeholder holds a card for pods that the kubelet gives nothing.
bool is_kai_reservation(const kubelet::Pod& pod) {
  return pod.name_space == "kai-resource-reservation" || pod.name_space == "runai-reservation";
}

// HAMi offers "GPU-uuid-3". Its scheduler picks the card, whichever of these the kubelet picks.
bool is_hami_device(std::string_view id) {
  return id.starts_with("GPU-") && id.size() > kUuidLength + 1 && id[kUuidLength] == '-' &&
         parse_number(id.substr(kUuidLength + 1));
}

// Without the replica of "GPU-uuid::3" or "nvidia0/vgpu1", or the compute instance of
// "MIG-GPU-uuid/3/0".
std::string_view unit_name(std::string_view id) {
  if (is_hami_device(id)) return id.substr(0, kUuidLength);
  id = id.substr(0, std::min(id.find("::"), id.find("/vgpu")));
  return id.starts_with("MIG-GPU-") ? id.substr(0, id.rfind('/')) : id;
}

bool is_gpu_resource(std::string_view resource) {
  return resource == "nvidia.com/gpu" || resource.starts_with("nvidia.com/gpu.") ||
         resource.starts_with("nvidia.com/mig-");
}

bool is_gpu_claim(const kubelet::ClaimedDevice& device) {
  if (!device.driver.empty()) return device.driver == kDraDriver;
  return std::ranges::any_of(device.cdi_names,
                             [](const std::string& name) { return name.contains(kDraDriver); });
}

class Matcher {
 public:
  Matcher(Node& node, const DraDevices& dra) : node_(node), dra_(dra), managed_(!dra.empty()) {
    for (const nvml::Card& card : node.cards) {
      for (const nvml::Unit& unit : card.units)
        add_names(card, unit);
    }
  }

  void offer(const std::vector<kubelet::Device>& devices) {
    for (const auto& [unit, count] : count_by_unit(devices, false)) {
      node_.assignments[unit].replicas = count;
    }
  }

  void give(const kubelet::Pod& pod) {
    std::map<UnitId, int> given = count_by_unit(pod.devices, true);
    for (const kubelet::ClaimedDevice& device : pod.claimed) {
      if (const auto unit = claimed_unit(device)) given.emplace(*unit, 1);
    }
    for (const auto& [unit, count] : given) {
      if (is_kai_reservation(pod)) {
        node_.assignments[unit].known = false;
      } else {
        node_.assignments[unit].holders[{pod.name_space, pod.name}] = count;
      }
    }
  }

  void doubt_all(const std::string& kind, const std::string& message) {
    for (auto& [unit, assignments] : node_.assignments)
      assignments.known = false;
    if (std::ranges::count(node_.faults, kind, &nvml::Fault::kind) > 0) return;
    node_.faults.push_back({kind, message});
  }

  // Whether any GPU was offered, given or published.
  [[nodiscard]] bool managed() const { return managed_; }

 private:
  void add_names(const nvml::Card& card, const nvml::Unit& unit) {
    const UnitId id{card.index, unit.instance};
    node_.assignments[id].known = true;
    for (const std::string& uuid : unit.mig_uuids)
      units_[std::string(unit_name(uuid))] = id;
    if (unit.instance && unit.mig_uuids.empty()) nameless_.push_back(id);
    units_[unit.instance ? fmt::format("MIG-{}/{}", card.uuid, *unit.instance) : card.uuid] = id;
    if (!card.minor) return;
    const std::string gke_instance = unit.instance ? fmt::format("/gi{}", *unit.instance) : "";
    units_[fmt::format("nvidia{}{}", *card.minor, gke_instance)] = id;
  }

  std::optional<UnitId> unit_of(std::string_view id, bool given_as_gpu) {
    const auto found = units_.find(unit_name(id));
    if (found != units_.end()) {
      managed_ = true;
      return found->second;
    }
    if (!given_as_gpu) return std::nullopt;
    managed_ = true;
    if (id.starts_with("MIG-")) {
      for (const UnitId& unit : nameless_)
        node_.assignments[unit].known = false;
    } else if (const auto card = std::ranges::find(node_.cards, unit_name(id), &nvml::Card::uuid);
               card != node_.cards.end()) {
      // A partitioned card was given whole, so any of its instances may be the pod's.
      for (const nvml::Unit& unit : card->units) {
        node_.assignments[{card->index, unit.instance}].known = false;
      }
    } else if (!id.starts_with("GPU-") && !id.starts_with("nvidia")) {
      // Any other is a card that we could not read, which says nothing about those that we could.
      doubt_all("device_unknown", "the kubelet gave out a GPU whose ID has an unknown form");
    }
    return std::nullopt;
  }

  std::map<UnitId, int> count_by_unit(const std::vector<kubelet::Device>& devices, bool given) {
    std::map<UnitId, int> counts;
    // A device is listed for each container that has it, and for each NUMA node near it.
    std::set<std::string_view> seen;
    for (const kubelet::Device& device : devices) {
      const auto unit = unit_of(device.id, given && is_gpu_resource(device.resource));
      if (!unit || !seen.insert(device.id).second) continue;
      if (is_hami_device(device.id)) {
        node_.assignments[*unit].known = false;
        if (given) continue;
      }
      ++counts[*unit];
    }
    return counts;
  }

  std::optional<UnitId> claimed_unit(const kubelet::ClaimedDevice& device) {
    if (!is_gpu_claim(device)) return std::nullopt;
    managed_ = true;
    const auto uuid = dra_.find({device.pool, device.name});
    if (uuid != dra_.end()) return unit_of(uuid->second, true);
    doubt_all("claim_unresolved", "a DRA claim names a device whose UUID is not known");
    return std::nullopt;
  }

  Node& node_;
  const DraDevices& dra_;
  bool managed_;
  std::map<std::string, UnitId, std::less<>> units_;
  std::vector<UnitId> nameless_;  // Instances without a UUID, as in nvidia-smi's XML.
};

}  // namespace

void assign(Node& node, const kubelet::Resources& resources, const DraDevices& dra) {
  if (node.cards.empty()) return;
  Matcher matcher(node, dra);
  if (resources.offered) matcher.offer(*resources.offered);
  for (const kubelet::Pod& pod : resources.pods)
    matcher.give(pod);

  const auto in_pod = [](const auto& entry) { return !entry.second.pod_uid.empty(); };
  // A kubelet that has just restarted answers before it has heard of its pods.
  if (resources.pods.empty() && std::ranges::any_of(node.owners, in_pod)) {
    matcher.doubt_all("kubelet_not_ready", "the kubelet lists no pods, though some are running");
  } else if (resources.offered && !matcher.managed()) {
    matcher.doubt_all("kubelet_not_ready", "the kubelet knows of no GPU");
  }
}

}  // namespace gputally::agent
