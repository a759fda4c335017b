#include "account/telemetry/unit_states.h"

#include <algorithm>

#include "account/telemetry/standing.h"

namespace gputally::telemetry {
namespace {

using Claims = std::vector<Claim>;

// One timeline for each pod becomes one of lists.
template <class T>
Timeline<std::vector<T>> as_lists(const std::vector<Timeline<T>>& of_each) {
  std::vector<Timeline<std::vector<T>>> lists(of_each.size());
  for (std::size_t i = 0; i < of_each.size(); ++i) {
    for (const Span<T>& span : of_each[i]) {
      append(lists[i], span.time, {span.value});
    }
  }
  return all_merged(std::move(lists), [](std::vector<T> first, const std::vector<T>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  });
}

Timeline<Claims> exporters_claims(const UnitSamples& samples) {
  const auto add_replica = [](Claim claim, const Claim& other) {
    // A series without vgpu beside ones with it is the same holding, not one more.
    if (claim.by_replica && other.by_replica) ++claim.replicas;
    claim.by_replica = claim.by_replica || other.by_replica;
    return claim;
  };
  std::vector<Timeline<Claim>> claims;
  for (const auto& [pod, holder] : samples.holders) {
    Timeline<Claim>& own = claims.emplace_back();
    for (const auto& [replica, named] : holder.replicas) {
      const Claim one{.pod = pod, .by_replica = !replica.empty()};
      own = merged(std::move(own), timeline_of(named, one), add_replica);
    }
  }
  return as_lists(claims);
}

Timeline<Claims> agents_claims(const AgentSamples& agent) {
  std::vector<Timeline<Claim>> claims;
  for (const auto& [pod, samples] : agent.pods) {
    Timeline<Claim>& own = claims.emplace_back();
    for (const auto& [time, replicas] : samples.replicas) {
      if (replicas >= 1)
        own.push_back({time, {.pod = pod, .replicas = static_cast<int>(replicas)}});
    }
  }
  return as_lists(claims);
}

Timeline<std::vector<PodName>> pods_with_processes(const AgentSamples& agent) {
  std::vector<Timeline<PodName>> pods;
  pods.reserve(agent.pods.size());
  for (const auto& [pod, samples] : agent.pods) {
    pods.push_back(timeline_of(extent_of(samples.bytes), pod));
  }
  return as_lists(pods);
}

bool looks_shared(const UnitState& state) {
  return state.claims.size() > 1 || state.replicas.value_or(1) > 1 ||
         std::ranges::any_of(state.claims, &Claim::takes_replicas);
}

bool claims(const UnitState& state, PodName pod) {
  return std::ranges::count(state.claims, pod, &Claim::pod) > 0;
}

// Memory is read only where shares depend on it: each reading makes a state of its own.
class StateReader {
 public:
  StateReader(const StateInputs& inputs, const UnitSamples& samples)
      : inputs_(inputs),
        agent_(samples.agent),
        named_(exporters_claims(samples)),
        assigned_(agents_claims(agent_)),
        running_(pods_with_processes(agent_)) {
    for (const auto& [pod, holder] : samples.holders) {
      in_exported_bytes_.emplace(pod, holder.used_bytes);
    }
    for (const auto& [pod, own] : agent_.pods) {
      in_measured_bytes_.emplace(pod, own.bytes);
    }
  }

  UnitState read(Sweep& sweep) {
    UnitState state{.in_use = sweep.read(in_use_) != nullptr};
    if (const double* total = sweep.read(in_total_)) state.total_bytes = *total;
    read_assignments(sweep, state);
    if (!state.assigned_by_agent) {
      if (const Claims* named = sweep.read(in_named_)) state.claims = *named;
    }
    if (is_set(sweep, in_processes_known_)) {
      read_processes(sweep, state);
    } else if (looks_shared(state)) {
      read_exported_memory(sweep, state);
    }
    return state;
  }

 private:
  static bool is_set(Sweep& sweep, Cursor<double>& flag) {
    const double* value = sweep.read(flag);
    return value != nullptr && *value == 1;
  }

  void read_assignments(Sweep& sweep, UnitState& state) {
    if (!is_set(sweep, in_assignments_known_)) return;
    const double* replicas = sweep.read(in_replicas_);
    if (replicas != nullptr && *replicas >= 1) state.replicas = static_cast<int>(*replicas);
    const Claims* assigned = sweep.read(in_assigned_);
    const auto is_joined = [&](const Claim& claim) { return agent_.pods.at(claim.pod).joined; };
    if (assigned != nullptr && !std::ranges::all_of(*assigned, is_joined)) return;
    state.assigned_by_agent = true;
    if (assigned != nullptr) state.claims = *assigned;
  }

  Memory memory_with(Sweep& sweep, double used) {
    const double* reserved = sweep.read(in_reserved_);
    return {used, reserved != nullptr ? *reserved : 0};
  }

  void read_exported_memory(Sweep& sweep, UnitState& state) {
    const double* used = sweep.read(in_own_used_);
    if (used == nullptr) return;
    state.own_memory = memory_with(sweep, *used);
    for (Claim& claim : state.claims) {
      const auto exported = in_exported_bytes_.find(claim.pod);
      if (exported == in_exported_bytes_.end()) continue;
      const double* bytes = sweep.read(exported->second);
      if (bytes != nullptr && *bytes != kUnknown) claim.bytes = *bytes;
    }
  }

  void read_processes(Sweep& sweep, UnitState& state) {
    state.measured_by_agent = true;
    std::vector<PodName> others;
    if (const auto* running = sweep.read(in_running_)) others = *running;
    std::erase_if(others, [&](PodName pod) { return claims(state, pod); });
    const bool surely_alone = state.assigned_by_agent && state.replicas && !looks_shared(state);
    if (others.empty() && (surely_alone || state.claims.empty())) return;
    const double* used = sweep.read(in_agents_used_);
    if (used == nullptr) return;
    state.own_memory = memory_with(sweep, *used);

    // A process known only by UID could be that of any holder whose UID is not known.
    const auto is_nameless = [&](PodName pod) { return !agent_.pods.at(pod).joined; };
    const bool any_nameless = std::ranges::any_of(others, is_nameless);
    bool in_doubt = false;
    for (Claim& claim : state.claims) {
      const auto known = agent_.pods.find(claim.pod);
      if (any_nameless && (known == agent_.pods.end() || !known->second.uid_known)) {
        in_doubt = true;
      } else {
        claim.bytes = measured_bytes(sweep, claim.pod);
      }
    }
    for (const PodName pod : others) {
      if (in_doubt && is_nameless(pod)) continue;
      state.visitors.push_back({pod, measured_bytes(sweep, pod)});
    }
  }

  double measured_bytes(Sweep& sweep, PodName pod) {
    const auto cursor = in_measured_bytes_.find(pod);
    const double* bytes = cursor == in_measured_bytes_.end() ? nullptr : sweep.read(cursor->second);
    return bytes != nullptr ? *bytes : 0;
  }

  const StateInputs& inputs_;
  const AgentSamples& agent_;
  Timeline<Claims> named_;
  Timeline<Claims> assigned_;
  Timeline<std::vector<PodName>> running_;

  Cursor<bool> in_use_{inputs_.in_use};
  Cursor<double> in_total_{inputs_.total};
  Cursor<double> in_reserved_{inputs_.reserved};
  Cursor<double> in_own_used_{inputs_.own_used};
  Cursor<Claims> in_named_{named_};
  std::map<PodName, Cursor<double>> in_exported_bytes_;

  Cursor<double> in_assignments_known_{agent_.of_unit[Field::assignments_known]};
  Cursor<double> in_processes_known_{agent_.of_unit[Field::processes_known]};
  Cursor<double> in_replicas_{agent_.of_unit[Field::replicas]};
  Cursor<double> in_agents_used_{agent_.of_unit[Field::used]};
  Cursor<Claims> in_assigned_{assigned_};
  Cursor<std::vector<PodName>> in_running_{running_};
  std::map<PodName, Cursor<double>> in_measured_bytes_;
};

}  // namespace

Timeline<UnitState> states_over_time(const StateInputs& inputs, const UnitSamples& samples) {
  StateReader reader(inputs, samples);
  Cursor in_present(inputs.present);
  Timeline<UnitState> states;
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    if (sweep.read(in_present) == nullptr) continue;
    UnitState state = reader.read(sweep);
    append(states, sweep.step(), std::move(state));
  }
  return states;
}

}  // namespace gputally::telemetry
