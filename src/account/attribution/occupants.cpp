#include "account/attribution/occupants.h"

#include <algorithm>

#include "account/attribution/requests.h"

namespace gputally::attribution {
namespace {

using telemetry::Claim;
using telemetry::PodName;
using telemetry::UnitState;

const Asker* asker_of(const NodeMoment& node, PodName pod) {
  const auto found = std::ranges::find(node.askers, pod, &Asker::pod);
  return found == node.askers.end() ? nullptr : &*found;
}

std::optional<double> total_bytes(const CardMoment& card, const UnitMoment& unit) {
  if (unit.total_bytes) return unit.total_bytes;
  return unit.shape() != nullptr ? unit.shape()->memory_bytes : model_memory(card.model);
}

bool measures_pods(const UnitState& state) {
  if (!state.own_memory) return false;
  if (state.measured_by_agent) return true;
  const auto has_series = [](const Claim& claim) { return claim.bytes.has_value(); };
  const auto uses_memory = [](const Claim& claim) { return claim.bytes.value_or(0) > 0; };
  // Without the host's PIDs the exporter finds no process, and every pod reads 0.
  if (state.own_memory->used >= kGiB) return std::ranges::any_of(state.claims, uses_memory);
  return std::ranges::any_of(state.claims, has_series);
}

// A node may share only some of its cards; the resource that a holder asked for says which.
int replicas_of(const NodeMoment& node, const Offer& offer, const UnitMoment& unit,
                const std::vector<Claim>& holders) {
  if (unit.state->replicas) return *unit.state->replicas;
  const Asker* asker = holders.size() == 1 ? asker_of(node, holders.front().pod) : nullptr;
  if (asker != nullptr && asker->asks.size() == 1 && unit.shape() == nullptr &&
      asker->asks.front().resource.mig_profile.empty()) {
    return offer.replicas(asker->asks.front().resource);
  }
  return offer.replicas(unit.shape());
}

// KAI's sharers are never assigned their card, and without the kubelet's word nobody is: a request
// then makes a visitor a holder. Only the kubelet's word makes it a trespasser.
void sort_visitors(const NodeMoment& node, const UnitState& state, Occupants& occupants) {
  for (const telemetry::Visitor& visitor : state.visitors) {
    if (std::ranges::count(node.barred, visitor.pod) > 0) continue;
    const Asker* asker = asker_of(node, visitor.pod);
    const bool by_kai = asker != nullptr && asks_kai(*asker);
    if (by_kai || (asker != nullptr && !state.assigned_by_agent)) {
      occupants.holders.push_back({.pod = visitor.pod, .bytes = visitor.bytes});
      occupants.shared = occupants.shared || by_kai;
    } else if (state.assigned_by_agent && occupants.measured) {
      occupants.trespassers.push_back(visitor);
    }
  }
}

}  // namespace

Occupants occupants_of(const NodeMoment& node, const Offer& offer, const CardMoment& card,
                       const UnitMoment& unit) {
  const UnitState& state = *unit.state;
  Occupants occupants;
  if (measures_pods(state)) {
    occupants.total_bytes = total_bytes(card, unit).value_or(0);
    occupants.measured = occupants.total_bytes > 0;
  }
  std::vector<Claim>& holders = occupants.holders;
  for (const Claim& claim : state.claims) {
    if (std::ranges::count(node.barred, claim.pod) == 0) holders.push_back(claim);
  }
  sort_visitors(node, state, occupants);

  occupants.replicas = replicas_of(node, offer, unit, holders);
  occupants.shared = occupants.shared || occupants.replicas > 1 || holders.size() > 1 ||
                     std::ranges::any_of(holders, &Claim::takes_replicas);

  // Without vgpu the exporter names one sharer of many, and no source but the request knows a
  // fraction. Requests then say more, unless the pod's memory was measured.
  std::erase_if(holders, [&](const Claim& claim) {
    const Asker* asker = asker_of(node, claim.pod);
    if (asker == nullptr || (occupants.measured && claim.bytes)) return false;
    const bool one_of_many =
        occupants.replicas > 1 && !claim.by_replica && !state.assigned_by_agent;
    return one_of_many || node.runs_hami || asks_kai(*asker);
  });
  return occupants;
}

}  // namespace gputally::attribution
