#include "account/billing/fleet.h"

#include <algorithm>

namespace gputally::billing {

void Fleet::see(const records::Line& line) {
  const records::Card& card = *line.card;
  Cluster& cluster = clusters_[line.node->cluster];
  Node& node = cluster.nodes[line.node->name];
  if (card.uuid.empty()) {
    node.highest_ordinal = std::max(node.highest_ordinal, card.ordinal);
    return;
  }
  if (node.uuids.insert(card.uuid).second) cluster.uuids.insert(card.uuid);
  // Of several models on a node the first by name stands, whichever record came first.
  if (!card.model.empty() && (node.model.empty() || card.model < node.model)) {
    node.model = card.model;
    ++revision_;
  }
}

std::string_view Fleet::model_of(const records::Line& line) const {
  if (!borrows_model(*line.card)) return line.card->model;
  return clusters_.at(line.node->cluster).nodes.at(line.node->name).model;
}

std::int64_t Fleet::gpus() const {
  std::int64_t count = 0;
  for (const auto& [cluster_name, cluster] : clusters_) {
    count += std::ssize(cluster.uuids);
    for (const auto& [node_name, node] : cluster.nodes) {
      // An inferred card may be one that was seen at another time.
      count += std::max<std::int64_t>(0, node.highest_ordinal - std::ssize(node.uuids));
    }
  }
  return count;
}

}  // namespace gputally::billing
