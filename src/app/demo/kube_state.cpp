#include <algorithm>
#include <utility>

#include "app/demo/scraper.h"

namespace gputally::demo {
namespace {

constexpr std::string_view kNodeInfo = "kube_node_info";
constexpr std::string_view kNodeLabels = "kube_node_labels";
constexpr std::string_view kNodeCapacity = "kube_node_status_capacity";
constexpr std::string_view kPodInfo = "kube_pod_info";
constexpr std::string_view kPodOwner = "kube_pod_owner";
constexpr std::string_view kPodLabels = "kube_pod_labels";
constexpr std::string_view kPodPhase = "kube_pod_status_phase";
constexpr std::string_view kPodRequests = "kube_pod_container_resource_requests";
constexpr std::string_view kReplicaSetOwner = "kube_replicaset_owner";
constexpr std::string_view kJobOwner = "kube_job_owner";
constexpr std::string_view kNamespaceLabels = "kube_namespace_labels";

std::string replaced(std::string_view text, char old_letter, char new_letter) {
  std::string result(text);
  std::ranges::replace(result, old_letter, new_letter);
  return result;
}

std::string resource_of(const Node& node, int device) {
  if (node.mig_instances.empty()) return "nvidia_com_gpu";
  return "nvidia_com_mig_" + replaced(node.mig_instances[device].mig_profile, '.', '_');
}

std::map<std::string, int> capacity_of(const Node& node) {
  if (node.mig_instances.empty()) return {{"nvidia_com_gpu", node.cards * node.replicas}};
  std::map<std::string, int> capacity;
  for (int device = 0; device < std::ssize(node.mig_instances); ++device) {
    ++capacity[resource_of(node, device)];
  }
  return capacity;
}

// As GPU feature discovery sets them, under MIG's mixed strategy.
Labels feature_labels(const Node& node) {
  const bool sliced = node.replicas > 1;
  const std::string product = replaced(node.hardware.model, ' ', '-') + (sliced ? "-SHARED" : "");
  return {
      {"label_nvidia_com_gpu_count", std::to_string(node.cards)},
      {"label_nvidia_com_gpu_product", product},
      {"label_nvidia_com_gpu_memory", std::to_string(static_cast<int>(node.hardware.memory_mib))},
      {"label_nvidia_com_gpu_replicas",
       std::to_string(node.mig_instances.empty() ? node.replicas : 0)},
      {"label_nvidia_com_gpu_sharing_strategy", sliced ? "time-slicing" : "none"},
      {"label_nvidia_com_mig_strategy", "mixed"},
  };
}

Labels owned_by(const std::string& kind, const std::string& name) {
  return {{"owner_kind", kind}, {"owner_name", name}, {"owner_is_controller", "true"}};
}

Labels owner_labels(const Pod& pod) {
  switch (pod.controller) {
    case Controller::none:
      return {};
    case Controller::deployment:
      return owned_by("ReplicaSet", pod.owner);
    case Controller::stateful_set:
      return owned_by("StatefulSet", pod.owner);
    case Controller::job:
    case Controller::cron_job:
      return owned_by("Job", pod.owner);
  }
  std::unreachable();
}

Scraper::Values one_during(Interval interval) {
  return [interval](std::span<const Instant> times, std::span<double> values) {
    std::ranges::transform(times, values.begin(),
                           [&](Instant time) { return interval.contains(time) ? 1.0 : 0.0; });
  };
}

void report_phases(const Pod& pod, const Labels& identity, Scraper& scraper) {
  if (!scraper.wants(kPodPhase)) return;
  const Interval finished{pod.held.end, pod.listed.end};
  const Interval never{};
  const std::pair<const char*, Interval> phases[] = {
      {"Pending", {pod.listed.start, pod.running().start}},
      {"Running", pod.running()},
      {"Succeeded", pod.fails ? never : finished},
      {"Failed", pod.fails ? finished : never},
      {"Unknown", never},
  };
  for (const auto& [phase, time] : phases) {
    scraper.add(kPodPhase, joined(identity, {{"phase", phase}}), {pod.listed}, one_during(time));
  }
}

}  // namespace

void KubeState::report_node(const Node& node) {
  const Labels identity = {{"node", node.name}};
  scraper_.add_constant(kNodeInfo, identity, {node.life});
  scraper_.add_constant(kNodeLabels, joined(joined(identity, node.labels), feature_labels(node)),
                        {node.life});
  for (const auto& [resource, amount] : capacity_of(node)) {
    const Labels labels = joined(identity, {{"resource", resource}, {"unit", "integer"}});
    scraper_.add_constant(kNodeCapacity, labels, {node.life}, amount);
  }
  for (const Pod& pod : node.pods) {
    report_pod(pod, node);
    note_owner(pod);
  }
}

void KubeState::report_pod(const Pod& pod, const Node& node) {
  const Labels identity = {
      {"namespace", pod.name_space}, {"pod", pod.name}, {"uid", pod.seed().uuid()}};
  scraper_.add_constant(kPodOwner, joined(identity, owner_labels(pod)), {pod.listed});
  scraper_.add_constant(kPodLabels,
                        joined(identity, {{"label_app", pod.workload}, {"label_team", pod.team}}),
                        {pod.listed});
  report_phases(pod, identity, scraper_);

  // Binding sets the `node` label, which starts new series. They outlast the pod's work.
  const std::pair<std::string, Interval> placements[] = {
      {"", {pod.listed.start, pod.held.start}},
      {node.name, {pod.held.start, pod.listed.end}},
  };
  const Labels request = {
      {"container", "main"}, {"resource", resource_of(node, pod.devices[0])}, {"unit", "integer"}};
  for (const auto& [node_name, time] : placements) {
    if (time.empty()) continue;
    const Labels placed = joined(identity, {{"node", node_name}});
    scraper_.add_constant(kPodInfo, placed, {time});
    scraper_.add_constant(kPodRequests, joined(placed, request), {time},
                          static_cast<double>(pod.devices.size()));
  }
}

void KubeState::note_owner(const Pod& pod) {
  const auto note = [&](std::string_view metric, const char* label, const Labels& owner) {
    if (!scraper_.wants(metric)) return;
    const Labels identity = {{"namespace", pod.name_space}, {label, pod.owner}};
    owners_[{std::string(metric), joined(identity, owner)}].push_back(pod.listed);
  };
  if (pod.controller == Controller::deployment) {
    note(kReplicaSetOwner, "replicaset", owned_by("Deployment", pod.workload));
  } else if (pod.controller == Controller::cron_job) {
    note(kJobOwner, "job_name", owned_by("CronJob", pod.workload));
  } else if (pod.controller == Controller::job) {
    note(kJobOwner, "job_name", {});
  }
}

void KubeState::report_owners() {
  for (const auto& [name, times] : owners_) {
    scraper_.add_constant(name.metric, name.labels, united(times));
  }
}

void KubeState::report_namespaces(const std::vector<Namespace>& namespaces) {
  for (const Namespace& one : namespaces) {
    scraper_.add_constant(kNamespaceLabels, {{"namespace", one.name}, {"label_team", one.team}},
                          {kAllTime});
  }
}

std::vector<std::string_view> KubeState::metrics() {
  return {kNodeInfo, kNodeLabels,  kNodeCapacity,    kPodInfo,  kPodOwner,       kPodLabels,
          kPodPhase, kPodRequests, kReplicaSetOwner, kJobOwner, kNamespaceLabels};
}

}  // namespace gputally::demo
