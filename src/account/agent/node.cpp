#include "account/agent/node.h"

#include <algorithm>

namespace gputally::agent {
namespace {

template <class Map, class Key>
const Map::mapped_type* find(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

// Whether all of them were found.
bool add_owners(const nvml::Unit& unit, const Host& host, std::optional<double> listed_at,
                std::map<std::uint32_t, Owner>& owners) {
  bool all = true;
  for (const nvml::Process& process : unit.processes) {
    if (owners.contains(process.pid)) continue;
    std::optional<Owner> owner = host.owner(process.pid, listed_at);
    all = all && owner.has_value();
    if (owner) owners.emplace(process.pid, *std::move(owner));
  }
  return all;
}

}  // namespace

const Assignments& Node::assignments_of(const nvml::Card& card, const nvml::Unit& unit) const {
  static const Assignments kUnknown;
  const Assignments* found = find(assignments, UnitId{card.index, unit.instance});
  return found != nullptr ? *found : kUnknown;
}

const Owner* Node::owner_of(const nvml::Process& process) const {
  return find(owners, process.pid);
}

const PodName* Node::name_of(const std::string& pod_uid) const {
  return find(names, pod_uid);
}

bool Node::processes_known(const nvml::Unit& unit) const {
  const auto is_known = [&](const nvml::Process& process) {
    return process.memory && owners.contains(process.pid);
  };
  return unit.all_processes && !pids_hidden && std::ranges::all_of(unit.processes, is_known);
}

std::map<std::string, PodUse> use_by_pod(const Node& node, const nvml::Unit& unit) {
  std::map<std::string, PodUse> uses;
  for (const nvml::Process& process : unit.processes) {
    const Owner* owner = node.owner_of(process);
    if (owner == nullptr || owner->pod_uid.empty()) continue;
    PodUse& use = uses[owner->pod_uid];
    if (use.memory && process.memory) {
      *use.memory += *process.memory;
    } else {
      use.memory.reset();
    }
    if (process.compute) use.compute = use.compute.value_or(0) + *process.compute;
  }
  return uses;
}

void look_up_owners(Node& node, const Host& host, std::optional<double> listed_at) {
  if (node.cards.empty()) return;
  node.pids_hidden = host.hides_pids();
  if (node.pids_hidden) {
    node.faults.push_back({"pids_hidden", "this is not the host's PID namespace"});
    return;
  }
  for (const nvml::Card& card : node.cards) {
    bool all = true;
    for (const nvml::Unit& unit : card.units) {
      all = add_owners(unit, host, listed_at, node.owners) && all;
    }
    if (all) continue;
    node.faults.push_back(
        {"process_gone", "a process is not in /proc, or has only just started", card.index});
  }
  node.names = host.pod_names();
}

void mask_names(Node& node, const Mask& mask) {
  const auto masked = [&](const PodName& pod) {
    return PodName{mask.name_space(pod.name_space), mask.pod(pod.name_space, pod.name)};
  };
  for (auto& [uid, name] : node.names)
    name = masked(name);
  for (auto& [unit, assignments] : node.assignments) {
    for (const auto& [pod, replicas] : std::exchange(assignments.holders, {})) {
      assignments.holders[masked(pod)] = replicas;
    }
  }
}

}  // namespace gputally::agent
