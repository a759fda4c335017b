#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/prometheus/series.h"

// The names under which dcgm-exporter, gputally-agent and kube-state-metrics report what a bill
// needs.
namespace gputally::telemetry {

// What a card reports, whatever the exporter's version calls it.
enum class Field : std::uint8_t {
  utilisation,
  engine,
  used,
  free,
  reserved,
  total,
  power,
  sm,
  tensor,
  dram,
  memory_copy,
  // From gputally-agent only.
  assignments_known,
  processes_known,
  replicas,
  pod_replicas,
  pod_memory,
  sign_of_life,  // Says only that the card exists, and who holds it.
};
inline constexpr std::size_t kFieldCount = static_cast<std::size_t>(Field::sign_of_life) + 1;

struct CardMetric {
  std::string_view name;
  Field field;
  double scale;  // Gives a fraction, bytes or watts.

  [[nodiscard]] bool from_agent() const { return name.starts_with("gputally_"); }

  // Converts to those units. A blank-value sentinel, or anything else out of range, is kUnknown.
  void clean(std::span<double> values) const;
};

// Names match in any letter case. Null if the bill has no use for the metric.
const CardMetric* card_metric(std::string_view name);

// Every spelling of these fields, for a selector.
std::vector<std::string> metric_names(const std::vector<Field>& fields);

namespace kube {
inline constexpr std::string_view kNodeInfo = "kube_node_info";
inline constexpr std::string_view kNodeLabels = "kube_node_labels";
inline constexpr std::string_view kNodeCapacity = "kube_node_status_capacity";
inline constexpr std::string_view kNamespaceLabels = "kube_namespace_labels";
inline constexpr std::string_view kRequests = "kube_pod_container_resource_requests";
inline constexpr std::string_view kInitRequests = "kube_pod_init_container_resource_requests";
inline constexpr std::string_view kPodInfo = "kube_pod_info";
inline constexpr std::string_view kPodPhase = "kube_pod_status_phase";
inline constexpr std::string_view kPodReady = "kube_pod_status_ready";
inline constexpr std::string_view kPodLabels = "kube_pod_labels";
inline constexpr std::string_view kPodAnnotations = "kube_pod_annotations";
inline constexpr std::string_view kPodOwner = "kube_pod_owner";
inline constexpr std::string_view kReplicaSetOwner = "kube_replicaset_owner";
inline constexpr std::string_view kJobOwner = "kube_job_owner";
}  // namespace kube

// Whether any rule reads this metric.
bool is_known_metric(std::string_view name);

// The first of these labels that the series has, in any letter case; or "".
std::string_view first_label(const prometheus::SeriesName& series,
                             std::initializer_list<std::string_view> names);

// A label of kube-state-metrics, which Prometheus renames if the scrape target has one too.
std::string_view object_label(const prometheus::SeriesName& series, std::string_view name);

// A Kubernetes resource that stands for cards, replicas of cards or MIG instances.
struct GpuResource {
  std::string mig_profile;  // As in "1g_10gb"; empty for nvidia.com/gpu.
  bool renamed = false;     // It ends in ".shared".
  auto operator<=>(const GpuResource&) const = default;

  // From kube-state-metrics' spelling.
  static std::optional<GpuResource> parse(std::string_view name);
  [[nodiscard]] std::string name() const;
};

}  // namespace gputally::telemetry
