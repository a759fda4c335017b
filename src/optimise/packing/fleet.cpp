#include "optimise/packing/fleet.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/core/text.h"
#include "optimise/packing/mig.h"

namespace gputally::packing {
namespace {

constexpr std::size_t kMaxHardware = std::numeric_limits<HardwareSet>::digits;
// More than all pods together can ask for.
constexpr std::int64_t kNoLimit = kMaxAmount * static_cast<std::int64_t>(kMaxPods);

bool within(std::int64_t value, std::int64_t most) {
  return value >= 0 && value <= most;
}

bool is_valid(const Pod& pod) {
  const bool asks[] = {pod.cards > 0, pod.units > 0, pod.gpu_bytes > 0, !pod.mig_profile.empty()};
  return std::ranges::count(asks, true) <= 1 && within(pod.cards, kMaxCards) &&
         within(pod.units, kCardUnits) && pod.gpu_bytes >= 0 && within(pod.cpu_milli, kMaxAmount) &&
         within(pod.memory_mib, kMaxAmount);
}

bool is_valid(const Node& node) {
  return within(node.cards, kMaxCards) && within(node.cpu_milli.value_or(0), kMaxAmount) &&
         within(node.memory_mib.value_or(0), kMaxAmount);
}

Result<void> check(const Problem& problem) {
  if (problem.pods.size() > kMaxPods || problem.nodes.size() > kMaxNodes) {
    return bad_input(
        fmt::format("too many to pack: the most is {} pods on {} nodes", kMaxPods, kMaxNodes),
        "Pack one pool at a time.");
  }
  constexpr const char* kHint = "Check its GPUs, CPU and memory.";
  for (const Pod& pod : problem.pods) {
    if (!is_valid(pod)) return bad_input("pod " + pod.name + " has an impossible size", kHint);
  }
  for (const Node& node : problem.nodes) {
    if (!is_valid(node)) return bad_input("node " + node.name + " has an impossible size", kHint);
  }
  return {};
}

Result<std::size_t> hardware_index(const std::string& model, std::int64_t bytes, Fleet& fleet) {
  if (bytes <= 0 || bytes > kMaxCardBytes) {
    return bad_input("a card's memory must be above 0 and at most 1 TB", "Check its unit.");
  }
  const std::int64_t capacity = bytes * kCardUnits;
  for (std::size_t i = 0; i < fleet.hardware.size(); ++i) {
    if (fleet.hardware[i].model == model && fleet.hardware[i].capacity == capacity) return i;
  }
  if (fleet.hardware.size() == kMaxHardware) {
    return bad_input(fmt::format("the nodes have more than {} models of card", kMaxHardware),
                     "Pack one pool at a time.");
  }
  fleet.hardware.push_back({model, capacity});
  return fleet.hardware.size() - 1;
}

std::string model_without_nodes(const Problem& problem) {
  std::vector<std::string> profiles;
  for (const Pod& pod : problem.pods) {
    if (!pod.mig_profile.empty()) profiles.push_back(pod.mig_profile);
  }
  return problem.model.empty() && !profiles.empty() ? likely_mig_model(profiles) : problem.model;
}

Result<void> add_hosts(const Problem& problem, Fleet& fleet) {
  if (problem.nodes.empty()) {
    const auto only = TRY(hardware_index(model_without_nodes(problem), problem.card_bytes, fleet));
    fleet.hosts.push_back({std::numeric_limits<int>::max(), only, kNoLimit, kNoLimit});
  }
  for (const Node& node : problem.nodes) {
    const std::int64_t bytes = node.card_bytes.value_or(problem.card_bytes);
    fleet.hosts.push_back({node.cards, TRY(hardware_index(node.model, bytes, fleet)),
                           node.cpu_milli.value_or(kNoLimit), node.memory_mib.value_or(kNoLimit)});
  }
  fleet.largest_first.resize(fleet.hosts.size());
  std::iota(fleet.largest_first.begin(), fleet.largest_first.end(), 0);
  std::ranges::stable_sort(fleet.largest_first, std::greater{}, [&](std::size_t index) {
    const Host& host = fleet.hosts[index];
    return std::tuple(host.cards, fleet.hardware[host.hardware].capacity, host.cpu, host.memory);
  });
  return {};
}

std::optional<Part> part_on(const Pod& pod, const Hardware& hardware) {
  const std::int64_t card_bytes = hardware.capacity / kCardUnits;
  if (pod.gpu_bytes > card_bytes) return std::nullopt;
  if (pod.mig_profile.empty()) return Part{pod.units * card_bytes + pod.gpu_bytes * kCardUnits};

  const auto shape = offered_shape(pod.mig_profile, hardware.model);
  if (!shape || !is_mig_profile(pod.mig_profile)) return std::nullopt;
  return Part{hardware.capacity / shape->card_memory_slots * shape->memory_slots,
              kCardSlices / shape->card_compute_slices * shape->compute_slices,
              lower_case(pod.mig_profile).contains("me") ? 1 : 0};
}

bool may_run_on(const Pod& pod, const std::string& model, bool on_nodes) {
  // A node is given MIG instances only if its cards are known to have them.
  if (on_nodes && !pod.mig_profile.empty() && !model_memory(model)) return false;
  if (pod.models.empty() || (!on_nodes && model.empty())) return true;
  return std::ranges::any_of(pod.models, [&](auto& one) { return model_matches(one, model); });
}

Kind kind_for(const Pod& pod, const Fleet& fleet, bool on_nodes) {
  Kind kind{.cards = pod.cards,
            .shares = pod.units > 0 || pod.gpu_bytes > 0 || !pod.mig_profile.empty(),
            .cpu = pod.cpu_milli,
            .memory = pod.memory_mib};
  if (!kind.shares && kind.cards == 0) {
    kind.hardware = ~HardwareSet{0};
    return kind;
  }
  kind.worth = kind.shares ? kCardUnits : kind.cards * kCardUnits;
  for (std::size_t i = 0; i < fleet.hardware.size(); ++i) {
    const Hardware& hardware = fleet.hardware[i];
    const std::optional<Part> part = part_on(pod, hardware);
    if (kind.shares) kind.parts.push_back(part.value_or(Part{}));
    if (!part || !may_run_on(pod, hardware.model, on_nodes)) continue;
    kind.hardware |= HardwareSet{1} << i;
    if (kind.shares) {
      kind.worth = std::min(kind.worth, divided_up(part->size, hardware.capacity / kCardUnits));
    }
  }
  return kind;
}

bool fits_empty(const Kind& kind, const Host& host) {
  return host.is_in(kind.hardware) && host.cards >= (kind.shares ? 1 : kind.cards) &&
         host.cpu >= kind.cpu && host.memory >= kind.memory;
}

void add_pods(const Problem& problem, Fleet& fleet) {
  const auto request = [](const Pod& pod) {
    return std::tie(pod.cards, pod.units, pod.gpu_bytes, pod.cpu_milli, pod.memory_mib,
                    pod.mig_profile, pod.models);
  };
  const std::set<Host, std::greater<>> distinct_hosts(fleet.hosts.begin(), fleet.hosts.end());
  std::map<decltype(request(Pod{})), std::size_t> known;
  std::vector<bool> placeable;
  for (const Pod& pod : problem.pods) {
    const auto [entry, is_new] = known.try_emplace(request(pod), fleet.kinds.size());
    if (is_new) {
      const Kind& kind = fleet.kinds.emplace_back(kind_for(pod, fleet, !problem.nodes.empty()));
      placeable.push_back(std::ranges::any_of(
          distinct_hosts, [&](const Host& host) { return fits_empty(kind, host); }));
    }
    if (placeable[entry->second]) fleet.placeable.push_back(fleet.kind_of.size());
    fleet.kind_of.push_back(entry->second);
  }
  std::ranges::stable_sort(fleet.placeable, std::greater{}, [&](std::size_t pod) {
    const Kind& kind = fleet.kind(pod);
    return std::tuple(kind.worth, kind.cpu, kind.memory, fleet.kind_of[pod]);
  });
}

}  // namespace

Result<Fleet> fleet_of(const Problem& problem) {
  TRY(check(problem));
  Fleet fleet;
  TRY(add_hosts(problem, fleet));
  add_pods(problem, fleet);
  return fleet;
}

}  // namespace gputally::packing
