// The demo's week. Times are hours from Monday 00:00 UTC.

#include <utility>

#include "app/demo/cluster.h"
#include "app/demo/fleet.h"

namespace gputally::demo {
namespace {

using enum Controller;
using enum Work;

constexpr Instant kMonday{std::chrono::sys_days{std::chrono::October / 5 / 2026}};
constexpr Duration kScrape = 2 * kMinute;
constexpr double kLastWeek = -100;
constexpr double kNextWeek = 300;

Instant at(double hour) {
  return kMonday + std::chrono::round<std::chrono::minutes>(hour * kHour);
}

struct Part {
  Controller controller;
  const char* name_space;
  const char* workload;
  std::vector<int> devices;
  Load load;
  double from = kLastWeek;
  double to = kNextWeek;
};

// The reference lasts until the node's next pod is added.
Pod& add_pod(Node& node, const Part& part, int instance = 0, int revision = 0) {
  const Interval held{at(part.from), at(part.to)};
  const bool lingers = part.controller == job || part.controller == cron_job;
  Pod pod{.name_space = part.name_space,
          .controller = part.controller,
          .workload = part.workload,
          .listed = {held.start, lingers ? held.end + 6 * kHour : held.end},
          .held = held,
          .devices = part.devices,
          .load = part.load};
  name_pod(pod, instance, revision);
  return node.pods.emplace_back(std::move(pod));
}

// Puts a pod on the next unused replica of a time-sliced card.
void add_sharer(Node& node, const Part& part, int instance = 0) {
  int taken = 0;
  for (const Pod& pod : node.pods) {
    if (pod.devices == part.devices) ++taken;
  }
  add_pod(node, part, instance).replica = taken;
}

Node make_node(const char* name, const char* instance_type, const Hardware& hardware, int cards) {
  return {.name = name,
          .hardware = hardware,
          .cards = cards,
          .labels = {{"label_node_kubernetes_io_instance_type", instance_type}}};
}

// Jobs queue for this node, the largest for a day behind a shell that somebody left open.
Node training_node() {
  Node node = make_node("h100-train", "a3-highgpu-8g", kH100, 8);
  const std::vector<int> all = {0, 1, 2, 3, 4, 5, 6, 7};
  const std::vector<int> half = {0, 1, 2, 3};

  add_pod(node, {job, "research", "pretrain-1b", all, {training, 0.96, 71.4}, -10, 29});
  add_pod(node, {job, "vision", "detector-finetune", half, {training, 0.42, 33.8}, 29.1, 52})
      .listed.start = at(15);
  Pod& crashed =
      add_pod(node, {job, "speech", "asr-distill", {4, 5}, {training, 0.8, 77}, 29.1, 43});
  crashed.listed.start = at(26);
  crashed.fails = true;
  add_pod(node, {job, "research", "ablation", {6, 7}, {training, 0.85, 48.2}, 34, 60});
  add_pod(node, {job, "speech", "asr-distill-v2", {4, 5}, {training, 0.8, 61.5}, 57, 80});
  add_pod(node, {none, "research", "debug-shell", half, {interactive, 0.6, 17.3}, 58, 110});
  add_pod(node, {job, "research", "pretrain-3b", all, {training, 0.97, 76.1}, 110.1, 134})
      .listed.start = at(86);
  add_pod(node, {job, "vision", "segmenter-sweep", {0, 1}, {training, 0.55, 28.6}, 134.1})
      .listed.start = at(112);
  return node;
}

// One model that takes real traffic, and four fine-tunes of it that each keep a card for nothing.
Node serving_node() {
  Node node = make_node("h100-serve", "a3-highgpu-8g", kH100, 8);
  const Load chat{serving, 0.85, 72.2};
  const Load fine_tune{parked, 0, 72.2};

  // Wednesday's rollout starts each new pod on the card that the last old one left.
  for (int replica = 0; replica < 3; ++replica) {
    const double replaced = 62 + 0.25 * replica;
    add_pod(node, {deployment, "assistant", "chat", {replica + 1}, chat, kLastWeek, replaced + 0.2},
            replica, 1);
    add_pod(node, {deployment, "assistant", "chat", {replica}, chat, replaced}, replica, 2);
  }
  add_pod(node, {deployment, "assistant", "chat-legal", {4}, fine_tune});
  add_pod(node, {deployment, "assistant", "chat-sales", {5}, fine_tune});
  add_pod(node, {deployment, "assistant", "chat-support", {6}, {serving, 0.06, 72.2}});
  add_pod(node, {deployment, "search", "query-rewriter", {7}, fine_tune, 11});
  for (Pod& pod : node.pods) {
    start_engine(pod, {.capacity = 10, .cache_blocks = 1024}, window().end, kScrape);
  }

  // Somebody logs in to the node and trains on the spare card.
  node.strays.push_back({3, {at(113), at(139)}, {training, 0.75, 39.5}});
  node.exporter_down = {{at(81), at(85)}};
  return node;
}

// Rented on Tuesday, and taken back by the cloud on Friday in the middle of a job.
Node spot_node() {
  Node node = make_node("h100-spot", "a3-highgpu-4g", kH100, 4);
  node.labels.push_back({"label_cloud_google_com_gke_spot", "true"});
  node.life = {at(40), at(101)};
  const std::vector<int> all = {0, 1, 2, 3};

  add_pod(node, {job, "search", "ranker-train", all, {training, 0.78, 54.9}, 40.2, 66})
      .listed.start = at(39.8);
  Pod& evicted =
      add_pod(node, {job, "vision", "captioner-train", all, {training, 0.7, 63}, 81, 101});
  evicted.listed.end = evicted.held.end;
  return node;
}

Node search_node() {
  Node node = make_node("a100-search", "a2-ultragpu-4g", kA100, 4);
  for (int shard = 0; shard < 2; ++shard) {
    add_pod(node, {stateful_set, "search", "vector-index", {shard}, {serving, 0.4, 46.5}}, shard);
  }
  for (int night = 0; night < 7; ++night) {
    const double start = 24 * night + 1;
    const double end = start + Seed("reindex").with(night).between(2.8, 4.2);
    add_pod(node, {cron_job, "search", "reindex", {2}, {training, 0.88, 37.1}, start, end});
  }
  // No team rule matches this namespace.
  add_pod(node, {deployment, "hackathon", "image-gen", {3}, {interactive, 0.2, 21.7}, 37});
  return node;
}

// Notebooks share one namespace, so their pods' labels name the teams.
Node notebook_node() {
  Node node = make_node("a100-mig", "a2-ultragpu-2g", kA100, 2);
  node.mig_instances = {
      {0, "3g.40gb", 2, 3, 40192}, {0, "2g.20gb", 3, 2, 19968}, {0, "1g.10gb", 9, 1, 9728},
      {0, "1g.10gb", 10, 1, 9728}, {1, "3g.40gb", 2, 3, 40192}, {1, "2g.20gb", 3, 2, 19968},
      {1, "1g.10gb", 9, 1, 9728},  {1, "1g.10gb", 10, 1, 9728},
  };
  const auto notebook = [&](const char* name, const char* team, int instance, double memory_gib,
                            double from, double to) {
    const Load load{interactive, 0.7, memory_gib};
    add_pod(node, {stateful_set, "notebooks", name, {instance}, load, from, to}).team = team;
  };
  notebook("scaling-laws", "research", 0, 26.4, kLastWeek, kNextWeek);
  notebook("churn-model", "analytics", 1, 7.9, 9, kNextWeek);
  notebook("forecasting", "analytics", 2, 2.1, kLastWeek, 89);
  notebook("accent-errors", "speech", 3, 4.4, 33, 113);
  notebook("label-audit", "vision", 4, 12.8, 10, 65);
  notebook("uplift-study", "analytics", 4, 18.3, 81, kNextWeek);
  notebook("click-logs", "search", 6, 1.6, 57, kNextWeek);
  return node;
}

// Small models share cards, and the exporter measures each pod's memory.
Node sliced_node() {
  Node node = make_node("l4-shared", "g2-standard-48", kL4, 4);
  node.replicas = 4;
  node.per_pod_values = true;
  for (int card = 0; card < 2; ++card) {
    add_sharer(node, {deployment, "speech", "transcriber", {card}, {serving, 0.4, 9.6}}, card);
    add_sharer(node, {deployment, "search", "embedder", {card}, {serving, 0.25, 3.2}}, card);
  }
  add_sharer(node, {deployment, "assistant", "moderation", {0}, {serving, 0.15, 5.4}});
  start_engine(node.pods.back(), {.capacity = 25, .cache_blocks = 4096}, window().end, kScrape);
  add_sharer(node, {deployment, "speech", "voice", {1}, {serving, 0.2, 6.1}, 35});
  add_sharer(node, {deployment, "vision", "detector", {2}, {serving, 0.45, 11.3}});
  add_sharer(node, {deployment, "vision", "ocr", {2}, {serving, 0.15, 4.7}});
  add_sharer(node, {deployment, "vision", "detector-canary", {3}, {serving, 0.08, 11.3}, 54, 107});
  return node;
}

// An older exporter gives every sharer a copy of the card's values, so shares are estimated.
Node old_sliced_node() {
  Node node = make_node("t4-shared", "on-premises", kT4, 2);
  node.replicas = 4;
  add_sharer(node, {deployment, "analytics", "fraud-score", {0}, {serving, 0.25, 2.8}});
  add_sharer(node, {deployment, "analytics", "sentiment", {0}, {serving, 0.1, 1.9}});
  add_sharer(node, {deployment, "vision", "thumbnailer", {0}, {serving, 0.2, 3.5}});
  return node;
}

}  // namespace

Interval window() {
  return {kMonday, kMonday + 7 * kDay};
}

Cluster story() {
  const std::vector<Node> nodes = {training_node(), serving_node(), spot_node(),      search_node(),
                                   notebook_node(), sliced_node(),  old_sliced_node()};
  return {
      .window = window(),
      .scrape = kScrape,
      .prometheus_down = {{at(141), at(142)}},
      .exported_labels = true,
      .namespaces = {{"analytics", "analytics"},
                     {"assistant", "assistant"},
                     {"gpu-operator", ""},
                     {"hackathon", ""},
                     {"notebooks", ""},
                     {"research", "research"},
                     {"search", "search"},
                     {"speech", "speech"},
                     {"vision", "vision"}},
      .node_count = static_cast<int>(nodes.size()),
      .node = [nodes](int index, Interval) { return nodes[index]; },
  };
}

std::unique_ptr<prometheus::Source> fleet() {
  return observe(story());
}

Scenario company() {
  return {"company", window(), std::string(config_text()), fleet};
}

}  // namespace gputally::demo
