#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "account/telemetry/card_series.h"
#include "account/telemetry/kube_series.h"
#include "account/telemetry/node_history.h"
#include "account/telemetry/pod_history.h"
#include "base/core/mask.h"

namespace gputally::telemetry {

// Everything known of one node in a slice of time. Its cards' samples are still unread: they are
// the bulk of the data, and are read one node at a time.
struct NodeTelemetry {
  std::string_view name;
  NodeHistory history;
  bool unmatched = false;  // Nodes are listed, and this is none of them.
  // Each card ever seen on it, by UUID, with all of that card's series.
  std::map<std::string_view, std::vector<const CardSeries*>> cards;
  Intervals runs_hami;                    // Around the time of any pod that HAMi placed on it.
  std::vector<const PodHistory*> asking;  // Pods that ever ask it for GPUs.
};

// One cluster in a slice of time. It points into itself and into its series, so it never moves.
class Cluster {
 public:
  // Splits `series` by their cluster label, with `default_name` for those that have none. `mask`,
  // which may be null, is that with which the agent hid the names of pods.
  static Result<std::vector<std::unique_ptr<Cluster>>> assemble(
      std::vector<prometheus::SeriesRef> series, std::string_view default_name, Interval range,
      const Mask* mask);

  Cluster() = default;
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster() = default;

  std::string name;
  Interval range;  // The samples that count: the slice and its margins.
  std::vector<CardSeries> card_series;
  KubeSeries kube;
  std::map<std::string_view, NodeTelemetry> nodes;
  std::map<PodName, PodHistory> pods;  // Those that hold or ask for GPUs.
  Intervals kube_stands;               // When any kube-state-metrics series stands.
  bool has_unmatched_cards = false;
  bool has_hostless_cards = false;  // Unmatched, and without even a host name.

 private:
  Result<void> interpret(const Mask* mask);
  Result<void> read_nodes();
  Result<void> read_pods();
  Result<void> find_when_kube_stands();
  void place_cards();
  void place_asks();

  std::vector<prometheus::SeriesRef> series_;
};

}  // namespace gputally::telemetry
