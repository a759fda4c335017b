#include "app/plan/cluster_state.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/core/text.h"

namespace gputally::plan {
namespace {

using kube::Value;
using Stage = ClusterJob::Stage;
using Hold = ClusterJob::Hold;

constexpr std::string_view kGpu = "nvidia.com/gpu";
constexpr std::string_view kProduct = "nvidia.com/gpu.product";

int count_of(const Value& quantity) {
  const double count = quantity.number().value_or(parse_number(quantity.text()).value_or(0));
  return static_cast<int>(std::clamp<double>(count, 0, planning::kMostGpus));
}

// Sidecars run beside the containers, and other init containers before them.
int gpus_of_pod(const Value& spec) {
  const auto limit = [](const Value& one) { return count_of(one["resources"]["limits"][kGpu]); };
  int together = 0;
  int alone = 0;
  for (const Value& container : spec["initContainers"].items()) {
    if (container["restartPolicy"].text() == "Always") together += limit(container);
    alone = std::max(alone, limit(container));
  }
  for (const Value& container : spec["containers"].items()) {
    together += limit(container);
  }
  return std::max(together, alone);
}

int gpus_of_job(const Value& spec) {
  const double parallelism = spec["parallelism"].number().value_or(1);
  const double pods = std::min(parallelism, spec["completions"].number().value_or(parallelism));
  return static_cast<int>(
      std::min<double>(pods * gpus_of_pod(spec["template"]["spec"]), planning::kMostGpus));
}

std::optional<Instant> time_of(const Value& text) {
  const Result<Instant> time = Calendar().parse_time(text.text());
  return time ? std::optional(*time) : std::nullopt;
}

std::string condition(const Value& object, std::string_view type) {
  for (const Value& one : object["status"]["conditions"].items()) {
    if (one["type"].text() == type) return one["status"].text();
  }
  return {};
}

// A time of day is the first after the Job was made, and a length counts from then.
Result<Instant> annotated_time(const Value& text, Instant created, const Calendar& calendar) {
  TypedTime typed = TRY(parse_typed_time(text.text(), calendar, created));
  if (typed.kind == TypedTime::Kind::clock && typed.resolved(created, calendar) < created) {
    typed.offset += typed.period();
  }
  return typed.resolved(created, calendar);
}

Result<void> read_annotations(const Value& metadata, const ClusterScope& scope, ClusterJob& job) {
  const Instant created = time_of(metadata["creationTimestamp"]).value_or(Instant());
  const auto read = [&](std::string_view key, auto parse) {
    const Value text = metadata["annotations"][key];
    auto value = parse(text);
    if (!text.exists()) value = bad_input("it is missing");
    if (!value) value = std::unexpected(value.error().at(key));
    return value;
  };
  const auto as_time = [&](const Value& text) {
    return annotated_time(text, created, scope.calendar);
  };
  const auto as_runtime = [](const Value& text) { return parse_runtime(text.text()); };
  job.job.runtime = scope.margin.added_to(TRY(read("gputally.io/runtime", as_runtime)));
  job.job.deadline = TRY(read("gputally.io/deadline", as_time));
  if (metadata["annotations"]["gputally.io/ready"].exists()) {
    job.job.ready = TRY(read("gputally.io/ready", as_time));
  }
  const std::string after = metadata["annotations"]["gputally.io/after"].text();
  for (const std::string_view name : split(after, ",; \n")) {
    job.after.emplace_back(name);
  }
  if (job.job.deadline < job.job.ready) return bad_input("its deadline is before its ready time");
  if (job.job.gpus == 0) return bad_input("it requests no nvidia.com/gpu");
  if (job.job.gpus > planning::kMostGpusOfJob) return bad_input("it requests too many GPUs");
  return {};
}

void read_stage(const Value& object, std::optional<Instant> first_pod_start, ClusterJob& job) {
  const Value metadata = object["metadata"];
  const std::string gates = metadata["annotations"][kGateAnnotation].text();
  for (const std::string_view gate : split(gates, ", ")) {
    if (gate == kOurGate) {
      job.hold = Hold::gate;
    } else {
      job.other_gates.append(job.other_gates.empty() ? "" : ",").append(gate);
    }
  }
  // `suspend` is Kueue's to change on a Job that is in one of its queues.
  const bool in_kueue = metadata["labels"]["kueue.x-k8s.io/queue-name"].exists() || !gates.empty();
  const bool suspended = object["spec"]["suspend"].boolean().value_or(false);
  const std::optional<Instant> released = time_of(metadata["annotations"][kReleasedAnnotation]);
  if (suspended && !in_kueue && !released) job.hold = Hold::suspend;

  const std::optional<Instant> start = time_of(object["status"]["startTime"]);
  if (condition(object, "Complete") == "True") {
    job.stage = Stage::succeeded;
  } else if (condition(object, "Failed") == "True" || metadata["deletionTimestamp"].exists()) {
    job.stage = Stage::failed;
  } else if (first_pod_start || (start && count_of(object["status"]["ready"]) > 0)) {
    job.stage = Stage::running;
    job.since = first_pod_start ? *first_pod_start : *start;
  } else if (job.hold == Hold::none && (released || !suspended)) {
    job.stage = Stage::released;
    job.since = released.value_or(time_of(metadata["creationTimestamp"]).value_or(Instant()));
  }
}

ClusterJob job_of(const Value& object, const ClusterScope& scope,
                  const std::map<std::string, Instant>& starts) {
  const Value metadata = object["metadata"];
  ClusterJob job{.name_space = metadata["namespace"].text(),
                 .name = metadata["name"].text(),
                 .uid = metadata["uid"].text(),
                 .version = metadata["resourceVersion"].text()};
  job.job = {.name = job.name_space + "/" + job.name,
             .gpus = gpus_of_job(object["spec"]),
             .model = object["spec"]["template"]["spec"]["nodeSelector"][kProduct].text(),
             .place = fmt::format("Job {}/{}", job.name_space, job.name)};
  const auto start = starts.find(job.uid);
  read_stage(object, start == starts.end() ? std::nullopt : std::optional(start->second), job);
  job.annotated = metadata["annotations"]["gputally.io/deadline"].exists() ||
                  metadata["annotations"]["gputally.io/runtime"].exists() || job.hold == Hold::gate;
  if (!job.annotated) return job;
  const Result<void> read = read_annotations(metadata, scope, job);
  if (!read) job.fault = read.error().message;
  return job;
}

// Pulling an image is no part of the runtime, so the container's start comes before the pod's.
std::optional<Instant> start_of_pod(const Value& pod) {
  if (pod["status"]["phase"].text() != "Running") return std::nullopt;
  for (const Value& container : pod["status"]["containerStatuses"].items()) {
    if (const auto start = time_of(container["state"]["running"]["startedAt"])) return start;
  }
  return time_of(pod["status"]["startTime"]);
}

void add_pod(const Value& pod, ClusterState& state, std::map<std::string, Instant>& starts) {
  BoundPod bound{.node = pod["spec"]["nodeName"].text(), .gpus = gpus_of_pod(pod["spec"])};
  if (bound.node.empty() || bound.gpus == 0) return;
  for (const Value& owner : pod["metadata"]["ownerReferences"].items()) {
    if (owner["kind"].text() == "Job") bound.job_uid = owner["uid"].text();
  }
  if (const std::optional<Instant> start = start_of_pod(pod)) {
    Instant& first = starts.emplace(bound.job_uid, *start).first->second;
    first = std::min(first, *start);
  }
  state.pods.push_back(std::move(bound));
}

void add_node(const Value& node, ClusterState& state) {
  const std::string ready = condition(node, "Ready");
  const bool takes_pods = !node["spec"]["unschedulable"].boolean().value_or(false) &&
                          (ready.empty() || ready == "True");
  const int gpus = count_of(node["status"]["allocatable"][kGpu]);
  if (!takes_pods || gpus == 0) return;
  const Value metadata = node["metadata"];
  state.nodes.push_back({metadata["name"].text(), metadata["labels"][kProduct].text(), gpus});
}

template <class Kept, class Add>
Result<void> list_into(const kube::Client& cluster, const kube::Collection& collection, Kept& kept,
                       Add add) {
  const auto put = [&](const Value& object) {
    add(object);
    return Result<void>();
  };
  return cluster.list(collection, {.reset = [&] { kept.clear(); }, .put = put});
}

}  // namespace

Result<ClusterState> read_cluster(const kube::Client& cluster, const ClusterScope& scope) {
  ClusterState state;
  std::map<std::string, Instant> starts;  // By the Job's uid.
  const kube::Collection pods{.api_version = "v1",
                              .resource = "pods",
                              .name_space = scope.reads_nodes ? "" : scope.name_space,
                              .field_selector = "status.phase!=Succeeded,status.phase!=Failed"};
  TRY(list_into(cluster, pods, state.pods, [&](const Value& pod) { add_pod(pod, state, starts); }));
  TRY(list_into(cluster, scope.jobs(), state.jobs,
                [&](const Value& job) { state.jobs.push_back(job_of(job, scope, starts)); }));
  if (!scope.reads_nodes) return state;
  TRY(list_into(cluster, {"v1", "nodes"}, state.nodes,
                [&](const Value& node) { add_node(node, state); }));
  if (!state.nodes.empty()) return state;
  return failure(cluster.server() + ": no ready node offers nvidia.com/gpu",
                 "Give the number of cards that the Jobs may use with --gpus.");
}

}  // namespace gputally::plan
