#include "app/demo/fleet.h"

namespace gputally::demo {

std::string_view config_text() {
  return R"(# Prices, teams and models for the simulated fleet. The prices are made up.
currency: USD

prices:
  - model: H100
    node_labels: {cloud.google.com/gke-spot: "true"}
    per_gpu_hour: 2.10
  - model: H100
    per_gpu_hour: 5.50
  - model: A100
    per_gpu_hour: 2.75

  # A node's price is divided among its cards.
  - node_labels: {node.kubernetes.io/instance-type: g2-standard-48}
    per_node_hour: 3.20

  # Owned hardware: its price spread over its life, plus the energy that its cards draw.
  - model: T4
    purchase_per_node: 9000
    purchased: 2024-03-01
    months: 48
    per_kwh: 0.14
    pue: 1.4

# The first rule that matches a pod names its team.
teams:
  # Notebooks share a namespace, and carry a label of their own.
  - namespace: notebooks
    name_from: {pod_label: team}
  # The namespace "hackathon" lacks this label, so its cost shows as unowned.
  - name_from: {namespace_label: team}

# What metrics cannot say. Capacity is the requests a second that one replica can serve.
models:
  - {workload: assistant/chat*, base: llama-70b, weights: 70GB, capacity: 10}
  - {workload: search/query-rewriter, base: llama-70b, weights: 70GB, capacity: 10}
  - {workload: assistant/moderation, base: guard-1b, weights: 3GB, capacity: 25}
)";
}

}  // namespace gputally::demo
