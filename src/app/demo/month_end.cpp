// Two whole months to close. Times are days from 1 September 2026, in UTC.

#include <utility>

#include "app/demo/cluster.h"
#include "app/demo/fleet.h"

namespace gputally::demo {
namespace {

using enum Controller;
using enum Work;

constexpr Instant kFirstDay{std::chrono::sys_days{std::chrono::September / 1 / 2026}};
constexpr Interval kMonths{kFirstDay, kFirstDay + 61 * kDay};
// Longer than is usual, to keep the saved file small.
constexpr Duration kScrape = 15 * kMinute;

struct Holding {
  Controller controller;
  const char* name_space;
  const char* workload;
  std::vector<int> cards;
  Load load;
  int from = -5;
  int to = 70;
};

Node pool_node(const char* pool, const Hardware& hardware, int cards,
               const std::vector<Holding>& holdings) {
  Node node{.name = std::string(pool) + "-0",
            .hardware = hardware,
            .cards = cards,
            .labels = {{"label_cloud_google_com_gke_nodepool", pool}}};
  for (const Holding& holding : holdings) {
    const Interval held{kFirstDay + holding.from * kDay, kFirstDay + holding.to * kDay};
    Pod pod{.name_space = holding.name_space,
            .controller = holding.controller,
            .workload = holding.workload,
            .listed = held,
            .held = held,
            .devices = holding.cards,
            .load = holding.load};
    name_pod(pod, holding.cards.front());
    node.pods.push_back(std::move(pod));
  }
  return node;
}

std::unique_ptr<prometheus::Source> month_end_fleet() {
  const std::vector<Node> nodes = {
      pool_node("training", kH100, 4,
                {{job, "research", "pretrain-1b", {0, 1, 2, 3}, {training, 0.96, 71.4}, -5, 19},
                 {job, "research", "pretrain-3b", {0, 1, 2, 3}, {training, 0.97, 76.1}, 26, 52},
                 {none, "research", "debug-shell", {0}, {parked, 0, 17.3}, 53, 70}}),
      pool_node("serving", kA100, 8,
                {{deployment, "assistant", "chat", {0}, {serving, 0.85, 72.2}},
                 {deployment, "assistant", "chat", {1}, {serving, 0.85, 72.2}},
                 {deployment, "assistant", "chat", {2}, {serving, 0.85, 72.2}, 38},
                 {deployment, "assistant", "chat-legal", {3}, {parked, 0, 72.2}, 12},
                 {stateful_set, "search", "vector-index", {4}, {serving, 0.4, 46.5}},
                 {job, "search", "reindex", {5}, {training, 0.88, 37.1}, 3, 17},
                 {deployment, "search", "reranker", {5}, {serving, 0.5, 31.8}, 41},
                 {deployment, "labs", "image-gen", {6}, {interactive, 0.2, 21.7}, 20}}),
      pool_node("spare", kL4, 2, {})};
  return observe({.window = kMonths,
                  .scrape = kScrape,
                  .namespaces = {{"assistant", ""}, {"labs", ""}, {"research", ""}, {"search", ""}},
                  .node_count = static_cast<int>(nodes.size()),
                  .node = [nodes](int index, Interval) { return nodes[index]; }});
}

constexpr const char* kConfig = R"(# For the simulated month end. The prices are made up.
currency: USD

prices:
  H100: 5.50
  A100: 2.75
  L4: 0.80

pools:
  label: cloud.google.com/gke-nodepool
  dedicated:
    training: research

budgets:
  assistant: 10000
  research: {default: 15000, 2026-10: 16000}
  search: 3500

# No rule matches the namespace "labs", so its cost shows as unowned.
teams:
  assistant: assistant
  research: research
  search: search
)";

constexpr const char* kInvoice = R"(Simulated invoice
month,pool,amount
2026-09,training,13464.00
2026-09,serving,14572.80
2026-09,spare,1175.04
2026-10,training,13912.80
2026-10,serving,15058.56
2026-10,serving,(750.00)
2026-10,spare,1214.21
)";

}  // namespace

Scenario month_end() {
  return {"month-end", kMonths, kConfig, month_end_fleet, {{"invoice.csv", kInvoice}}};
}

}  // namespace gputally::demo
