#include <fmt/core.h>

#include "app/queries/doctor_checks.h"

// What kube-state-metrics reports, and the settings that make it report more.
namespace gputally::queries {
namespace {

using Status = Finding::Status;
namespace kube = telemetry::kube;

void check_metrics(const SeriesSurvey& series, const UsageSurvey& usage, Findings& findings) {
  if (series.kube_metrics.empty()) {
    findings.push_back(
        {"kube-state-metrics", Status::problem, "There are no kube-state-metrics series.",
         "Finished pods go on paying, a time-sliced card may go to one sharer, gaps stay unknown, "
         "and pods do not roll up to workloads.",
         "Have the same Prometheus scrape kube-state-metrics: helm install kube-state-metrics "
         "prometheus-community/kube-state-metrics. With files, save its series too."});
    return;
  }
  std::set<std::string> missing;
  for (const std::string_view metric : {kube::kNodeInfo, kube::kNodeCapacity}) {
    if (!series.has(metric)) missing.emplace(metric);
  }
  // Pods are asked about only where some hold a card.
  for (const std::string_view metric : {kube::kRequests, kube::kPodInfo, kube::kPodPhase}) {
    const bool unrequested = metric == kube::kRequests && series.has(kube::kPodAnnotations);
    if (usage.held_hours > 0 && !series.has(metric) && !unrequested) missing.emplace(metric);
  }
  if (missing.empty()) {
    findings.push_back(
        {"kube-state-metrics", Status::ok, "kube-state-metrics gives nodes, requests and phases."});
    return;
  }
  findings.push_back(
      {"kube-state-metrics", Status::problem,
       fmt::format("For GPUs, kube-state-metrics lacks {}.", some_of(missing)),
       "Without phases finished pods go on paying; without requests and capacity, sharers and "
       "unreported cards are missed.",
       "Keep pods and nodes in its --resources, and these metrics out of its --metric-denylist and "
       "of Prometheus's drop rules."});
}

void check_nodes(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  if (!usage.unmatched_nodes.empty()) {
    findings.push_back(
        {"node-names", Status::problem,
         fmt::format("The exporter's host names match no node: {}.",
                     some_of(usage.unmatched_nodes)),
         "Only the cards seen are counted, and requests, node labels and their prices do not reach "
         "them.",
         "Set NODE_NAME in dcgm-exporter's environment from the field spec.nodeName."});
  }
  if (seen.matters(usage.cardless_hours)) {
    findings.push_back(
        {"requests-without-cards", Status::problem,
         "Pods request GPUs on nodes where no card is known.", "Those requests are not billed.",
         "Run dcgm-exporter on every GPU node, and keep kube_node_status_capacity."});
  }
  if (!usage.label_keys.nodes.contains("nvidia_com_gpu_count")) {
    findings.push_back(
        {"node-labels", Status::improve, "Nodes show no nvidia.com/gpu.count label.",
         "A card that the exporter misses is not counted, and replicas are guessed from capacity.",
         "Run kube-state-metrics with --metric-labels-allowlist=nodes=[*], and GPU feature "
         "discovery on the nodes."});
  }
}

void keep_missing(std::set<std::string>& names, const std::set<std::string>& keys_seen) {
  std::erase_if(
      names, [&](const std::string& name) { return keys_seen.contains(records::label_key(name)); });
}

void check_labels(const Examination& seen, Findings& findings) {
  const billing::LabelNames needed = labels_needed(seen.tariff, seen.bill.scope.window);
  billing::LabelNames missing = needed;
  keep_missing(missing.pods, seen.usage.label_keys.pods);
  keep_missing(missing.namespaces, seen.usage.label_keys.namespaces);
  keep_missing(missing.nodes, seen.usage.label_keys.nodes);
  if (!missing.empty()) {
    std::set<std::string> names = missing.pods;
    names.merge(missing.namespaces);
    names.merge(missing.nodes);
    findings.push_back(
        {"labels", Status::problem,
         fmt::format("The config reads labels that the metrics never show: {}.", some_of(names)),
         "Rules and prices that need them never match.",
         fmt::format("Run kube-state-metrics with {}.", allowlist_flag(needed))});
  } else if (!needed.empty()) {
    findings.push_back({"labels", Status::ok, "Every label that the config reads is there."});
  } else if (seen.usage.held_hours > 0 && seen.usage.label_keys.pods.empty()) {
    findings.push_back(
        {"labels", Status::improve, "Pods show no labels.",
         "Teams can be chosen by namespace only, and --by label:NAME is empty.",
         "Run kube-state-metrics with --metric-labels-allowlist=pods=[team],namespaces=[team],"
         "nodes=[*], naming your own labels."});
  }
}

}  // namespace

void check_kubernetes(const Examination& seen, Findings& findings) {
  if (seen.series != nullptr) check_metrics(*seen.series, seen.usage, findings);
  // Without kube-state-metrics at all, advice on its flags would only bury that.
  if (seen.series != nullptr && seen.series->kube_metrics.empty()) return;
  check_nodes(seen, findings);
  check_labels(seen, findings);
  if (seen.usage.ownerless_hours > 0) {
    findings.push_back({"owners", Status::improve, "Some ReplicaSets show no owner.",
                        "Their pods do not roll up to a Deployment.",
                        "Keep replicasets and jobs in the --resources of kube-state-metrics."});
  }
  if (seen.series != nullptr && seen.series->kai_reservations &&
      seen.usage.hours_by(records::Rule::fraction) == 0) {
    findings.push_back(
        {"kai", Status::problem,
         "KAI reserves cards, but no pod shows the fraction that it asked for.",
         "Those cards are unattributed or free.",
         "Run kube-state-metrics with --metric-annotations-allowlist=pods=[gpu-fraction,gpu-memory,"
         "gpu-fraction-num-devices]."});
  }
}

}  // namespace gputally::queries
