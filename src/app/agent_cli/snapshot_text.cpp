#include <fmt/core.h>

#include "app/agent_cli/snapshot_views.h"
#include "base/core/gpu_catalogue.h"
#include "base/render/numbers.h"
#include "base/render/table.h"

namespace gputally::agent {
namespace {

using render::Table;
constexpr auto kNumber = Table::Content::number;
constexpr auto kFixed = Table::Content::fixed;
constexpr std::size_t kShortContainerId = 12;

std::string mebibytes(std::optional<double> bytes) {
  return render::number(bytes ? std::optional(*bytes / kMiB) : std::nullopt, 0);
}

std::string place(const nvml::Card& card, const nvml::Unit& unit) {
  if (!unit.instance) return std::to_string(card.index);
  return fmt::format("{}/{}", card.index, *unit.instance);
}

std::vector<std::string> measures(const std::string& place, const std::string& name,
                                  const nvml::Unit& unit, const std::string& watts) {
  return {place,
          name,
          mebibytes(unit.memory.used),
          mebibytes(unit.memory.reserved),
          mebibytes(unit.memory.total),
          render::percent(unit.activity.busy),
          render::percent(unit.activity.sm),
          render::percent(unit.activity.bandwidth),
          watts};
}

void add_card(Table& table, const nvml::Card& card) {
  const nvml::Unit whole = card.mig ? nvml::Unit{.memory = card.memory} : card.units.front();
  table.rows.push_back(
      {measures(place(card, whole), card.model, whole, render::number(card.watts, 0))});
  for (const nvml::Unit& unit : card.units) {
    if (card.mig)
      table.rows.push_back({measures(place(card, unit), "MIG " + unit.profile, unit, "")});
  }
}

std::string full_name(const PodName& pod) {
  return pod.name_space + "/" + pod.name;
}

std::string pod_of(const Node& node, const Owner* owner) {
  if (owner == nullptr) return std::string(render::kUnknown);
  if (owner->pod_uid.empty()) return "(no pod)";
  const PodName* name = node.name_of(owner->pod_uid);
  return name != nullptr ? full_name(*name) : owner->pod_uid;
}

void add_processes(Table& table, const Node& node, const nvml::Card& card, const nvml::Unit& unit) {
  const Assignments& assignments = node.assignments_of(card, unit);
  for (const nvml::Process& process : unit.processes) {
    const Owner* owner = node.owner_of(process);
    const PodName* name = owner != nullptr ? node.name_of(owner->pod_uid) : nullptr;
    const bool trespass =
        name != nullptr && assignments.known && !assignments.holders.contains(*name);
    table.rows.push_back({{place(card, unit), std::to_string(process.pid),
                           mebibytes(process.memory), render::percent(process.compute),
                           owner != nullptr ? owner->container_id.substr(0, kShortContainerId) : "",
                           pod_of(node, owner) + (trespass ? " (trespass)" : "")}});
  }
  if (unit.all_processes) return;
  table.rows.push_back({{place(card, unit), "", "", "", "", "(the list is not complete)"}});
}

void add_holders(Table& table, const std::string& place, const Assignments& assignments) {
  const std::string of = assignments.replicas ? fmt::format(" of {}", *assignments.replicas) : "";
  for (const auto& [pod, replicas] : assignments.holders) {
    table.rows.push_back({{place, std::to_string(replicas) + of, full_name(pod)}});
  }
  if (!assignments.known) {
    table.rows.push_back({{place, std::string(render::kUnknown), "(not known)"}});
  } else if (assignments.holders.empty()) {
    table.rows.push_back({{place, "0" + of, "(nobody)"}});
  }
}

}  // namespace

std::string snapshot_text(const Node& node) {
  Table cards{.columns = {{"GPU", kFixed},
                          {"Model"},
                          {"Used MiB", kNumber},
                          {"Reserved", kNumber},
                          {"Total", kNumber},
                          {"Busy", kNumber},
                          {"SM", kNumber},
                          {"Bandwidth", kNumber},
                          {"Watts", kNumber}}};
  Table processes{.columns = {{"GPU", kFixed},
                              {"PID", kNumber},
                              {"MiB", kNumber},
                              {"Compute hint", kNumber},
                              {"Container", kFixed},
                              {"Pod"}}};
  Table holders{.columns = {{"GPU", kFixed}, {"Replicas", kNumber}, {"Given to"}}};
  for (const nvml::Card& card : node.cards) {
    add_card(cards, card);
    for (const nvml::Unit& unit : card.units) {
      add_processes(processes, node, card, unit);
      add_holders(holders, place(card, unit), node.assignments_of(card, unit));
    }
  }
  std::string text = render::to_text(cards) + "\n";
  text += processes.rows.empty() ? "No process is listed.\n" : render::to_text(processes);
  if (!node.assignments.empty()) text += "\n" + render::to_text(holders);
  return text;
}

}  // namespace gputally::agent
