#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "account/records/line.h"
#include "account/telemetry/kube_series.h"

namespace gputally::telemetry {

// What one container asks of its node.
struct Ask {
  enum class Scheduler : std::uint8_t { plain, hami, kai };

  GpuResource resource;
  double amount = 0;
  Scheduler scheduler = Scheduler::plain;
  // HAMi and KAI: how much of each card's memory, as a fraction or in bytes.
  std::optional<double> fraction;
  std::optional<double> bytes;
  bool operator==(const Ask&) const = default;
};

// A pod as kube-state-metrics shows it at one moment.
struct PodState {
  std::string_view node;
  bool unbound = false;
  bool finished = false;
  bool placed_by_hami = false;  // By its annotation, whatever it asks for.
  std::vector<Ask> asks;

  [[nodiscard]] bool can_hold() const { return !unbound && !finished; }
  bool operator==(const PodState&) const = default;
};

using PodRef = std::shared_ptr<const records::Pod>;

struct PodHistory {
  PodName name;
  Timeline<PodState> state;
  Timeline<PodRef> profile;  // Has a value at all times.
};

Result<Timeline<PodState>> pod_states(const PodSeries& series, Interval range);

// Its workload and labels. `namespace_labels` is that of the pod's namespace.
Result<Timeline<PodRef>> pod_profiles(PodName name, const KubeSeries& cluster,
                                      const Timeline<records::Labels>& namespace_labels,
                                      Interval range);

}  // namespace gputally::telemetry
