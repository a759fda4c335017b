#include "account/telemetry/unit_history.h"

#include <algorithm>

#include "account/telemetry/standing.h"

namespace gputally::telemetry {
namespace {

using records::Signal;

constexpr double kInUseBusy = 0.05;
constexpr double kInUseBytes = kGiB;

using Claims = std::vector<Claim>;

// The card's own series where it has one, else a copy.
Timeline<double> take_known(UnitSamples& samples, Field field) {
  return known(overlaid(std::move(samples.own[field]), std::move(samples.copies[field])));
}

Intervals at_least(const Timeline<double>& timeline, double threshold) {
  Intervals reached;
  for (const auto& [time, value] : timeline) {
    if (value < threshold) continue;
    if (!reached.empty() && reached.back().end == time.start) {
      reached.back().end = time.end;
    } else {
      reached.push_back(time);
    }
  }
  return reached;
}

// Used + free + reserved. Exporters before 4.4 have no reserved, so a reported total comes between.
Timeline<double> total_bytes(const Timeline<double>& used, const Timeline<double>& free,
                             const Timeline<double>& reserved, const Timeline<double>& reported) {
  if (free.empty()) return reported;
  Timeline<double> total;
  Cursor in_used(used);
  Cursor in_free(free);
  Cursor in_reserved(reserved);
  Cursor in_reported(reported);
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    const double* used_now = sweep.read(in_used);
    const double* free_now = sweep.read(in_free);
    const double* reserved_now = sweep.read(in_reserved);
    const double* reported_now = sweep.read(in_reported);
    const bool summable = used_now != nullptr && free_now != nullptr;
    if (summable && reserved_now != nullptr) {
      append(total, sweep.step(), *used_now + *free_now + *reserved_now);
    } else if (reported_now != nullptr) {
      append(total, sweep.step(), *reported_now);
    } else if (summable) {
      append(total, sweep.step(), *used_now + *free_now);
    }
  }
  std::erase_if(total, [](const Span<double>& span) { return span.value <= 0; });
  return total;
}

Timeline<double> fraction_used(const Timeline<double>& used, const Timeline<double>& total) {
  Timeline<double> fraction;
  Cursor in_used(used);
  Cursor in_total(total);
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    const double* part = sweep.read(in_used);
    const double* whole = sweep.read(in_total);
    if (part != nullptr && whole != nullptr && *whole > 0) {
      append(fraction, sweep.step(), std::min(1.0, *part / *whole));
    }
  }
  return fraction;
}

Timeline<Claims> claims_over_time(const std::map<PodName, UnitSamples::Holder>& holders) {
  const auto add_replica = [](Claim claim, const Claim& other) {
    // A series without vgpu beside ones with it is the same holding, not one more.
    if (claim.by_replica && other.by_replica) ++claim.replicas;
    claim.by_replica = claim.by_replica || other.by_replica;
    return claim;
  };
  Timeline<Claims> all;
  for (const auto& [pod, holder] : holders) {
    Timeline<Claim> claim;
    for (const auto& [replica, named] : holder.replicas) {
      const Claim one{.pod = pod, .by_replica = !replica.empty()};
      claim = merged(std::move(claim), timeline_of(named, one), add_replica);
    }
    Timeline<Claims> alone;
    for (const Span<Claim>& span : claim) {
      alone.push_back({span.time, {span.value}});
    }
    all = merged(std::move(all), std::move(alone), [](Claims others, const Claims& one) {
      others.push_back(one.front());
      return others;
    });
  }
  return all;
}

bool looks_shared(const Claims& claims) {
  return claims.size() > 1 || std::ranges::any_of(claims, &Claim::by_replica);
}

struct StateInputs {
  Timeline<bool> present;
  Timeline<bool> in_use;
  Timeline<Claims> claims;
  Timeline<double> total;
  Timeline<double> own_used;
  Timeline<double> reserved;
};

Timeline<UnitState> states_over_time(const StateInputs& inputs,
                                     const std::map<PodName, UnitSamples::Holder>& holders) {
  Cursor in_present(inputs.present);
  Cursor in_use(inputs.in_use);
  Cursor in_claims(inputs.claims);
  Cursor in_total(inputs.total);
  Cursor in_own_used(inputs.own_used);
  Cursor in_reserved(inputs.reserved);
  std::map<PodName, Cursor<double>> in_pod_used;
  for (const auto& [pod, holder] : holders) {
    in_pod_used.emplace(pod, holder.used_bytes);
  }

  Timeline<UnitState> states;
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    if (sweep.read(in_present) == nullptr) continue;
    UnitState state{.in_use = sweep.read(in_use) != nullptr};
    if (const Claims* claims = sweep.read(in_claims)) state.claims = *claims;
    if (const double* total = sweep.read(in_total)) state.total_bytes = *total;
    const double* used = looks_shared(state.claims) ? sweep.read(in_own_used) : nullptr;
    if (used != nullptr) {
      const double* reserved = sweep.read(in_reserved);
      state.own_memory = Memory{*used, reserved != nullptr ? *reserved : 0};
      for (Claim& claim : state.claims) {
        const double* bytes = sweep.read(in_pod_used.at(claim.pod));
        if (bytes != nullptr && *bytes != kUnknown) claim.bytes = *bytes;
      }
    }
    append(states, sweep.step(), std::move(state));
  }
  return states;
}

}  // namespace

Timeline<double> known(Timeline<double> timeline) {
  std::erase_if(timeline, [](const Span<double>& span) { return span.value == kUnknown; });
  return timeline;
}

UnitHistory unit_history(UnitSamples samples, bool is_instance, records::Detail detail) {
  StateInputs inputs{.present = timeline_of(samples.present, true),
                     .claims = claims_over_time(samples.holders)};
  if (!samples.holders.empty()) inputs.own_used = known(samples.own[Field::used]);

  UnitHistory unit;
  Timeline<double>& busy = unit.signals[Signal::busy];
  // Under MIG, GPU_UTIL is missing or always 0.
  if (!is_instance) busy = take_known(samples, Field::utilisation);
  if (extent_of(busy) != samples.present) {
    busy = overlaid(std::move(busy), take_known(samples, Field::engine));
  }
  unit.used_bytes = take_known(samples, Field::used);

  inputs.in_use = overlaid(timeline_of(at_least(unit.used_bytes, kInUseBytes), true),
                           timeline_of(at_least(busy, kInUseBusy), true));
  inputs.reserved = take_known(samples, Field::reserved);
  inputs.total = total_bytes(unit.used_bytes, take_known(samples, Field::free), inputs.reserved,
                             take_known(samples, Field::total));
  unit.states = states_over_time(inputs, samples.holders);

  if (detail >= records::Detail::signals) {
    unit.signals[Signal::sm] = take_known(samples, Field::sm);
    unit.signals[Signal::tensor] = take_known(samples, Field::tensor);
    unit.signals[Signal::bandwidth] =
        overlaid(take_known(samples, Field::dram), take_known(samples, Field::memory_copy));
    unit.signals[Signal::memory] = fraction_used(unit.used_bytes, inputs.total);
  }
  return unit;
}

}  // namespace gputally::telemetry
