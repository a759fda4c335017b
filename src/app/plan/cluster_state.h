#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "app/job_file/cells.h"
#include "io/kube/client.h"
#include "optimise/planning/planning.h"

// What a cluster's Jobs, pods and nodes say about a plan.
namespace gputally::plan {

inline constexpr std::string_view kGateAnnotation = "kueue.x-k8s.io/admission-gated-by";
inline constexpr std::string_view kOurGate = "gputally.io/plan";
inline constexpr std::string_view kReleasedAnnotation = "gputally.io/released-at";

struct ClusterJob {
  // A released Job has not been seen to start: Kueue or the scheduler may still keep it waiting.
  enum class Stage : std::uint8_t { waiting, released, running, succeeded, failed };
  enum class Hold : std::uint8_t { none, gate, suspend };

  std::string name_space;
  std::string name;
  std::string uid;
  std::string version;
  Stage stage = Stage::waiting;
  Hold hold = Hold::none;  // What keeps it waiting, and is ours to lift.
  std::string other_gates;
  Instant since;  // Of its release, or of its start.

  bool annotated = false;
  std::string fault;  // Why it cannot be planned, although it is annotated.
  planning::Job job;  // Named "namespace/name".
  std::vector<std::string> after;
};

// The cards of a pod that is bound to a node.
struct BoundPod {
  std::string job_uid;  // Empty unless a Job owns it.
  std::string node;
  int gpus = 0;
};

struct GpuNode {
  std::string name;
  std::string model;
  int gpus = 0;
};

struct ClusterState {
  std::vector<ClusterJob> jobs;
  std::vector<BoundPod> pods;
  std::vector<GpuNode> nodes;  // Those that take new pods.
};

struct ClusterScope {
  std::string name_space;   // Of the Jobs. Empty for all.
  bool reads_nodes = true;  // And with them the pods of every namespace.
  Calendar calendar;
  Margin margin;

  [[nodiscard]] kube::Collection jobs() const { return {"batch/v1", "jobs", name_space}; }
};

Result<ClusterState> read_cluster(const kube::Client& cluster, const ClusterScope& scope);

}  // namespace gputally::plan
