#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "account/records/line.h"
#include "account/telemetry/card_series.h"
#include "account/telemetry/newest.h"

namespace gputally::telemetry {

// Labels outlive a gap in kube-state-metrics by this much on each side, so that an outage moves no
// cost between teams or prices.
inline constexpr Duration kLabelReach = kHorizon / 2;

struct NodeSeries {
  SeriesList info;
  SeriesList labels;
  std::map<std::string_view, SeriesList> capacity;  // By resource.
};

struct ContainerSeries {
  bool init = false;
  std::map<std::string_view, SeriesList> requests;  // By resource.
};

struct PodSeries {
  SeriesList info;
  SeriesList owner;
  SeriesList labels;
  SeriesList annotations;
  SeriesList succeeded;
  SeriesList failed;
  SeriesList pending;
  SeriesList ready;
  SeriesList serving;  // Its engine's own metrics.
  std::map<std::string_view, ContainerSeries> containers;
  std::vector<const CardSeries*> named_on;  // The exporter's series that name it as holder.
  bool seen_by_agent = false;
  std::set<std::string_view> uids;  // More than one if it was recreated under the same name.
  bool has_series_without_uid = false;
  bool has_kai_fraction = false;

  [[nodiscard]] bool asks_for_gpus() const { return !containers.empty() || has_kai_fraction; }
};

// One cluster's kube-state-metrics and serving series, by the object that they describe.
struct KubeSeries {
  std::map<std::string_view, NodeSeries> nodes;
  std::map<PodName, PodSeries> pods;
  std::map<std::string_view, SeriesList> namespace_labels;
  std::map<PodName, SeriesList> replica_set_owners;
  std::map<PodName, SeriesList> job_owners;
  SeriesList all;  // Of kube-state-metrics.

  // The series must outlive this.
  void add(const prometheus::Series& series);
};

PodName pod_of(const prometheus::SeriesName& series);

// The Kubernetes labels on a kube_*_labels series.
records::Labels kubernetes_labels(const prometheus::SeriesName& series);
Result<Timeline<records::Labels>> labels_over_time(const SeriesList& series, Interval range);

}  // namespace gputally::telemetry
