#include "account/telemetry/kube_series.h"

#include "account/telemetry/serving.h"
#include "base/core/text.h"

namespace gputally::telemetry {
namespace {

bool has_kai_annotation(const prometheus::SeriesName& name) {
  return !first_label(name, {"annotation_gpu_fraction", "annotation_gpu_memory"}).empty();
}

// GPUs themselves, and HAMi's gpumem and gpucores.
bool is_about_gpus(std::string_view resource) {
  return resource.starts_with("nvidia_com_gpu") || resource.starts_with("nvidia_com_mig_");
}

void add_pod_series(PodSeries& pod, const prometheus::Series& series) {
  const prometheus::SeriesName& name = series.name();
  if (const std::string_view uid = name.label("uid"); uid.empty()) {
    pod.has_series_without_uid = true;
  } else {
    pod.uids.insert(uid);
  }
  if (name.metric == kube::kPodInfo) {
    pod.info.push_back(&series);
  } else if (name.metric == kube::kPodOwner) {
    pod.owner.push_back(&series);
  } else if (name.metric == kube::kPodLabels) {
    pod.labels.push_back(&series);
  } else if (name.metric == kube::kPodAnnotations) {
    pod.annotations.push_back(&series);
    pod.has_kai_fraction |= has_kai_annotation(name);
  } else if (name.metric == kube::kPodPhase) {
    if (equal_ignoring_case(name.label("phase"), "Succeeded")) pod.succeeded.push_back(&series);
    if (equal_ignoring_case(name.label("phase"), "Failed")) pod.failed.push_back(&series);
    if (equal_ignoring_case(name.label("phase"), "Pending")) pod.pending.push_back(&series);
  } else if (name.metric == kube::kPodReady) {
    if (name.label("condition") == "true") pod.ready.push_back(&series);
  } else if (is_about_gpus(name.label("resource"))) {
    ContainerSeries& container = pod.containers[object_label(name, "container")];
    container.init = name.metric == kube::kInitRequests;
    container.requests[name.label("resource")].push_back(&series);
  }
}

void add_node_series(NodeSeries& node, const prometheus::Series& series) {
  const prometheus::SeriesName& name = series.name();
  if (name.metric == kube::kNodeInfo) {
    node.info.push_back(&series);
  } else if (name.metric == kube::kNodeLabels) {
    node.labels.push_back(&series);
  } else if (is_about_gpus(name.label("resource")) || name.label("resource") == "cpu") {
    // Every node has CPUs, so that series lists it where no other does.
    node.capacity[name.label("resource")].push_back(&series);
  }
}

}  // namespace

void KubeSeries::add(const prometheus::Series& series) {
  const prometheus::SeriesName& name = series.name();
  if (is_serving_metric(name.metric)) {
    if (!serving_pod(name).empty()) pods[serving_pod(name)].serving.push_back(&series);
    return;
  }
  const std::string_view name_space = object_label(name, "namespace");
  all.push_back(&series);
  if (name.metric == kube::kNamespaceLabels) {
    namespace_labels[name_space].push_back(&series);
  } else if (name.metric == kube::kReplicaSetOwner) {
    replica_set_owners[{name_space, name.label("replicaset")}].push_back(&series);
  } else if (name.metric == kube::kJobOwner) {
    job_owners[{name_space, name.label("job_name")}].push_back(&series);
  } else if (name.metric.starts_with("kube_node_")) {
    const std::string_view node = object_label(name, "node");
    if (!node.empty()) add_node_series(nodes[node], series);
  } else if (!pod_of(name).empty()) {
    add_pod_series(pods[pod_of(name)], series);
  }
}

PodName pod_of(const prometheus::SeriesName& series) {
  return {object_label(series, "namespace"), object_label(series, "pod")};
}

records::Labels kubernetes_labels(const prometheus::SeriesName& series) {
  constexpr std::string_view kPrefix = "label_";
  records::Labels labels;
  for (const prometheus::Label& label : series.labels) {
    if (label.name.starts_with(kPrefix)) labels[label.name.substr(kPrefix.size())] = label.value;
  }
  return labels;
}

Result<Timeline<records::Labels>> labels_over_time(const SeriesList& series, Interval range) {
  return newest_of(series, range, [](const prometheus::SeriesName& name, double /*value*/) {
    return kubernetes_labels(name);
  });
}

}  // namespace gputally::telemetry
