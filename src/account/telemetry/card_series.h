#pragma once

#include <string_view>
#include <vector>

#include "account/records/line.h"
#include "account/telemetry/metrics.h"
#include "base/core/error.h"
#include "io/prometheus/series.h"

namespace gputally::telemetry {

struct PodName {
  std::string_view name_space;
  std::string_view name;

  [[nodiscard]] bool empty() const { return name.empty(); }
  auto operator<=>(const PodName&) const = default;
};

// What the labels of one series of dcgm-exporter or the agent mean. The views point into `series`.
struct CardSeries {
  prometheus::SeriesRef series;
  const CardMetric* metric = nullptr;

  std::string uuid;
  std::string_view index;
  std::string_view model;
  std::string_view host;      // What the exporter calls its node, which may be its own pod's name.
  std::string_view node;      // Where the card is; set by whoever knows the cluster's nodes.
  std::string_view instance;  // The MIG instance's ID, and
  std::string_view profile;   // its profile.

  PodName holder;
  // The agent knows the pod of a process by UID alone. Until that is joined to a name, the holder
  // is the UID in namespace "unknown".
  std::string_view holder_uid;
  bool joined = true;
  PodName exporter;          // The scraped pod, where Prometheus recorded it.
  std::string_view replica;  // The vgpu label.
  bool own = true;           // It is the card's own series, not a copy or a pod's part.
};

// Fails on a series that does not say which card it is about.
Result<std::vector<CardSeries>> describe_card_series(
    const std::vector<prometheus::SeriesRef>& series);

// KAI's placeholder, which requests a whole card on behalf of the pods that share it.
bool is_reservation_pod(PodName pod);

// NVIDIA's own daemons, which open every card without being given any.
bool is_gpu_daemon(PodName pod);

// The holder's own Kubernetes labels, which the exporter can be told to copy onto its series.
records::Labels holder_labels(const CardSeries& series);

}  // namespace gputally::telemetry
