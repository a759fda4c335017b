#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "app/demo/activity.h"
#include "base/core/time.h"
#include "io/prometheus/source.h"

// What happens in a simulated cluster, before anything reports on it.
namespace gputally::demo {

using Labels = std::vector<prometheus::Label>;

// A card or a MIG instance.
struct Device {
  int card = 0;
  std::string_view mig_profile;
  int mig_id = 0;
  int mig_slices = 0;
  double mig_memory_mib = 0;
};

enum class Controller : std::uint8_t { none, deployment, stateful_set, job, cron_job };

// The settings of a vLLM server.
struct Engine {
  double capacity = 0;  // Requests a second.
  int cache_blocks = 0;
};

// A counter sums its whole past, which is worked out once and not for every read.
struct Traffic {
  Engine engine;
  Instant start;
  Duration step{};
  std::vector<double> answered;  // By `start`, and by each step after it.
};

struct Pod {
  std::string name_space;
  std::string name;
  Controller controller = Controller::none;
  std::string workload;
  std::string owner;  // The ReplicaSet, StatefulSet or Job that made the pod.
  std::string team;   // Its `team` label, if it has one.

  Interval listed;  // From its creation to its deletion.
  Interval held;    // From being bound until it finishes.
  bool fails = false;

  std::vector<int> devices;  // Indexes into the node's.
  int replica = 0;           // On a time-sliced card.
  Load load;
  std::shared_ptr<const Traffic> traffic;  // If it runs vLLM.

  [[nodiscard]] Seed seed() const { return Seed(name_space + "/" + name); }
  // It is Pending at first, while its image is pulled.
  [[nodiscard]] Interval running() const { return {held.start + 3 * kMinute, held.end}; }
  // Its cards share a seed, since they wait for each other at every step.
  [[nodiscard]] Use use() const { return {.time = running(), .load = load, .seed = seed()}; }
};

// A program that Kubernetes does not know.
struct Stray {
  int device = 0;
  Interval time;
  Load load;
};

struct Node {
  std::string name;
  Hardware hardware;
  int cards = 0;
  std::vector<Device> mig_instances;  // Of every card, or empty.
  int replicas = 1;                   // For each card: above one where it is time-sliced.
  Labels labels;                      // Beside those of GPU feature discovery.
  Interval life = kAllTime;

  bool per_pod_values = false;  // Whether its exporter measures the sharers of a card one by one.
  Intervals exporter_down;
  Duration scrape_offset{};

  std::vector<Pod> pods;
  std::vector<Stray> strays;
};

struct Namespace {
  std::string name;
  std::string team;  // Its `team` label, if it has one.
};

struct Cluster {
  Interval window;
  Duration scrape{};
  Intervals prometheus_down;
  // Whether `pod` names the exporter and `exported_pod` the holder, as under the GPU Operator.
  bool exported_labels = false;
  std::vector<Namespace> namespaces;

  int node_count = 0;
  // A node with at least the pods that are listed in `range`.
  std::function<Node(int index, Interval range)> node;
};

// Hands out the series that Prometheus would hold after scraping `cluster`.
std::unique_ptr<prometheus::Source> observe(Cluster cluster);

// Fills in the names that the pod's controller would give it. `instance` tells apart the pods of a
// Deployment or StatefulSet, and `revision` the ReplicaSets of a Deployment.
void name_pod(Pod& pod, int instance, int revision = 0);

// Makes a named pod report as vLLM does, to scrapes at each multiple of `scrape` up to `until`.
void start_engine(Pod& pod, Engine engine, Instant until, Duration scrape);

// The cluster behind fleet().
Cluster story();

}  // namespace gputally::demo
