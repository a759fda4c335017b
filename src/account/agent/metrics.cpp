#include "account/agent/metrics.h"

#include <set>

#include "io/listener/exposition.h"

namespace gputally::agent {
namespace {

using listener::Exposition;
using listener::label;
using listener::Metric;

constexpr Metric kUsed{"gpu_memory_used_bytes", "Memory in use."};
constexpr Metric kFree{"gpu_memory_free_bytes", "Memory not in use."};
constexpr Metric kReserved{"gpu_memory_reserved_bytes", "Memory that the driver keeps."};
constexpr Metric kTotal{"gpu_memory_total_bytes", "All memory."};
constexpr Metric kBusy{"gpu_busy_ratio", "Share of time in which any kernel ran."};
constexpr Metric kSm{"gpu_sm_active_ratio", "Share of multiprocessors at work."};
constexpr Metric kTensor{"gpu_tensor_active_ratio", "Share of time in which tensor cores ran."};
constexpr Metric kBandwidth{"gpu_bandwidth_ratio", "Share of memory bandwidth in use."};
constexpr Metric kPower{"gpu_power_watts", "Power of the whole card."};
constexpr Metric kEnergy{"gpu_energy_joules_total", "Energy of the whole card.", "counter"};
constexpr Metric kAssignmentsKnown{"gpu_assignments_known", "1 if all holders are listed."};
constexpr Metric kProcessesKnown{"gpu_processes_known", "1 if all pods' memory is listed."};
constexpr Metric kReplicas{"gpu_replicas", "Devices that the kubelet offers of this one."};
constexpr Metric kPodReplicas{"gpu_pod_replicas", "Devices that the kubelet gave the pod."};
constexpr Metric kPodMemory{"gpu_pod_memory_bytes", "Memory of the pod's processes."};
constexpr Metric kPodCompute{"gpu_pod_compute_hint_ratio", "Overlaps between pods: only a hint."};
constexpr Metric kFault{"agent_fault", "1 for each thing that is wrong with this reading."};
constexpr Metric kFaults{"agent_faults", "How many things are wrong with this reading."};

std::string label(std::string_view name, std::optional<std::uint32_t> number) {
  return number ? label(name, std::to_string(*number)) : "";
}

std::string pod_labels(const PodName* pod) {
  if (pod == nullptr) return {};
  return label("holder_namespace", pod->name_space) + label("holder_pod", pod->name);
}

void add_measures(Exposition& page, const std::string& labels, const nvml::Unit& unit) {
  page.add(kUsed, labels, unit.memory.used);
  page.add(kFree, labels, unit.memory.free);
  page.add(kReserved, labels, unit.memory.reserved);
  page.add(kTotal, labels, unit.memory.total);
  page.add(kBusy, labels, unit.activity.busy);
  page.add(kSm, labels, unit.activity.sm);
  page.add(kTensor, labels, unit.activity.tensor);
  page.add(kBandwidth, labels, unit.activity.bandwidth);
}

void add_assignments(Exposition& page, const std::string& labels, const Assignments& assignments) {
  page.add(kAssignmentsKnown, labels, assignments.known ? 1 : 0);
  page.add(kReplicas, labels, assignments.replicas);
  for (const auto& [pod, replicas] : assignments.holders) {
    page.add(kPodReplicas, labels + pod_labels(&pod), replicas);
  }
}

void add_uses(Exposition& page, const std::string& labels, const Node& node,
              const nvml::Unit& unit) {
  page.add(kProcessesKnown, labels, node.processes_known(unit) ? 1 : 0);
  for (const auto& [uid, use] : use_by_pod(node, unit)) {
    const std::string own = labels + label("holder_pod_uid", uid) + pod_labels(node.name_of(uid));
    page.add(kPodMemory, own, use.memory);
    page.add(kPodCompute, own, use.compute);
  }
}

}  // namespace

std::string to_metrics(const Node& node, const std::string& hostname) {
  Exposition page;
  const std::string host = label("hostname", hostname);
  for (const nvml::Card& card : node.cards) {
    const std::string of_card = label("gpu_uuid", card.uuid) + label("gpu", card.index) +
                                label("gpu_model", card.model) + host;
    page.add(kPower, of_card, card.watts);
    page.add(kEnergy, of_card, card.joules);
    for (const nvml::Unit& unit : card.units) {
      const std::string labels =
          of_card + label("gpu_i_id", unit.instance) + label("gpu_i_profile", unit.profile);
      add_measures(page, labels, unit);
      add_assignments(page, labels, node.assignments_of(card, unit));
      add_uses(page, labels, node, unit);
    }
  }
  std::set<std::string> faults;
  for (const nvml::Fault& fault : node.faults) {
    faults.insert(label("fault", fault.kind) + label("gpu", fault.card) + host);
  }
  for (const std::string& labels : faults)
    page.add(kFault, labels, 1);
  page.add(kFaults, host, faults.size());
  return page.text();
}

}  // namespace gputally::agent
