#include <nlohmann/json.hpp>

#include "app/agent_cli/snapshot_views.h"

namespace gputally::agent {
namespace {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json process_json(const Node& node, const nvml::Unit& unit, const nvml::Process& process) {
  const Owner* found = node.owner_of(process);
  const Owner owner = found != nullptr ? *found : Owner{};
  const PodName* named = node.name_of(owner.pod_uid);
  const PodName pod = named != nullptr ? *named : PodName{};
  return {{"pid", process.pid},
          {"memory_bytes", or_null(process.memory)},
          {"in_pod", found != nullptr ? Json(!owner.pod_uid.empty()) : Json()},
          {"pod_uid", or_null(owner.pod_uid)},
          {"namespace", or_null(pod.name_space)},
          {"pod", or_null(pod.name)},
          {"container_id", or_null(owner.container_id)},
          {"gpu_instance_id", or_null(unit.instance)},
          {"compute_hint", or_null(process.compute)}};
}

// Of a whole card or an instance.
void add_unit(Json& json, const nvml::Unit& unit, const Assignments& assignments) {
  json["memory_total_bytes"] = or_null(unit.memory.total);
  json["memory_reserved_bytes"] = or_null(unit.memory.reserved);
  json["memory_used_bytes"] = or_null(unit.memory.used);
  json["memory_free_bytes"] = or_null(unit.memory.free);
  json["busy"] = or_null(unit.activity.busy);
  json["sm_active"] = or_null(unit.activity.sm);
  json["tensor_active"] = or_null(unit.activity.tensor);
  json["bandwidth"] = or_null(unit.activity.bandwidth);
  json["replicas"] = or_null(assignments.replicas);
  Json holders = Json::array();
  for (const auto& [pod, replicas] : assignments.holders) {
    holders.push_back({{"namespace", pod.name_space}, {"pod", pod.name}, {"replicas", replicas}});
  }
  json["assignments"] = assignments.known ? holders : Json();
}

Json card_json(const Node& node, const nvml::Card& card) {
  Json json{{"uuid", card.uuid}, {"index", card.index}, {"model", or_null(card.model)}};
  const nvml::Unit whole = card.mig ? nvml::Unit{.memory = card.memory} : card.units.front();
  add_unit(json, whole, node.assignments_of(card, whole));
  json["power_watts"] = or_null(card.watts);
  json["energy_joules"] = or_null(card.joules);

  Json instances = Json::array();
  Json processes = Json::array();
  bool listed = true;
  bool known = true;
  for (const nvml::Unit& unit : card.units) {
    for (const auto& process : unit.processes)
      processes.push_back(process_json(node, unit, process));
    listed = listed && unit.all_processes;
    known = known && node.processes_known(unit);
    if (!card.mig) continue;
    instances.push_back({{"gpu_instance_id", *unit.instance}, {"profile", or_null(unit.profile)}});
    add_unit(instances.back(), unit, node.assignments_of(card, unit));
  }
  json["mig_instances"] = card.mig ? instances : Json();
  json["processes_known"] = known;
  json["processes"] = listed || !processes.empty() ? processes : Json();
  return json;
}

}  // namespace

std::string snapshot_json(const Node& node, const std::string& hostname) {
  Json json{{"hostname", hostname}, {"gpus", Json::array()}, {"faults", Json::array()}};
  for (const nvml::Card& card : node.cards)
    json["gpus"].push_back(card_json(node, card));
  for (const nvml::Fault& fault : node.faults) {
    json["faults"].push_back(
        {{"fault", fault.kind}, {"gpu", or_null(fault.card)}, {"message", fault.message}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace gputally::agent
