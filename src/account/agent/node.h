#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "account/agent/host.h"
#include "base/core/mask.h"
#include "io/nvml/reading.h"

// One reading of a node: what the driver, the kubelet and /proc said.
namespace gputally::agent {

// A card's index, and the MIG instance if any.
using UnitId = std::pair<std::uint32_t, std::optional<std::uint32_t>>;

struct Assignments {
  bool known = false;              // Whether `holders` is everybody.
  std::optional<int> replicas;     // How many devices the kubelet offers of the unit.
  std::map<PodName, int> holders;  // How many each pod was given.
  bool operator==(const Assignments&) const = default;
};

struct Node {
  std::vector<nvml::Card> cards;
  std::map<UnitId, Assignments> assignments;
  std::map<std::uint32_t, Owner> owners;  // By PID, of those that could be looked up.
  std::map<std::string, PodName> names;   // By UID, of those that the node tells.
  bool pids_hidden = false;
  std::vector<nvml::Fault> faults;

  [[nodiscard]] const Assignments& assignments_of(const nvml::Card& card,
                                                  const nvml::Unit& unit) const;
  [[nodiscard]] const Owner* owner_of(const nvml::Process& process) const;
  [[nodiscard]] const PodName* name_of(const std::string& pod_uid) const;
  // Whether every process of the unit is listed, with its memory and its owner.
  [[nodiscard]] bool processes_known(const nvml::Unit& unit) const;
};

struct PodUse {
  std::optional<std::uint64_t> memory = 0;
  std::optional<double> compute;
};

// By pod UID.
std::map<std::string, PodUse> use_by_pod(const Node& node, const nvml::Unit& unit);

void look_up_owners(Node& node, const Host& host, std::optional<double> listed_at);
void mask_names(Node& node, const Mask& mask);

}  // namespace gputally::agent
