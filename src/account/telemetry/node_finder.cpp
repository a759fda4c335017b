#include "account/telemetry/node_finder.h"

#include <map>
#include <set>

#include "base/core/text.h"

namespace gputally::telemetry {
namespace {

// The nodes to which a pod's series say that it is bound.
std::set<std::string_view> nodes_of(const PodSeries& pod) {
  std::set<std::string_view> nodes;
  const auto add = [&](const SeriesList& series) {
    for (const prometheus::Series* one : series) {
      nodes.insert(object_label(one->name(), "node"));
    }
  };
  add(pod.info);
  for (const auto& [name, container] : pod.containers) {
    for (const auto& [resource, series] : container.requests) {
      add(series);
    }
  }
  nodes.erase("");
  return nodes;
}

class NodeFinder {
 public:
  explicit NodeFinder(const KubeSeries& kube) : kube_(kube) {
    for (const auto& [name, series] : kube.nodes) {
      nodes_.insert(name);
    }
    // With no node series at all, the nodes that pods are bound to are all there is to go by.
    for (const auto& [name, pod] : kube.pods) {
      if (kube.nodes.empty()) nodes_.merge(nodes_of(pod));
      if (!pod.info.empty()) pods_by_name_[name.name] = name;
    }
    for (const std::string_view node : nodes_) {
      const auto [entry, is_new] = by_short_name_.try_emplace(short_name(node), node);
      if (!is_new) entry->second = {};
    }
  }

  // What the series itself gives away, or "".
  [[nodiscard]] std::string_view find(const CardSeries& series) const {
    const std::string_view labelled =
        first_label(series.series->name(), {"node", "kubernetes_node", "nodename", "node_name"});
    for (const std::string_view name : {series.host, labelled}) {
      if (nodes_.contains(name)) return name;
    }
    // Without NODE_NAME, the exporter's host name is its pod's.
    const auto host_pod = pods_by_name_.find(series.host);
    if (host_pod != pods_by_name_.end()) {
      if (const auto node = node_of(host_pod->second); !node.empty()) return node;
    }
    for (const PodName pod : {series.exporter, series.holder}) {
      if (const auto node = node_of(pod); !node.empty()) return node;
    }
    // One side may carry a domain that the other lacks.
    const auto alike = by_short_name_.find(short_name(series.host));
    if (alike == by_short_name_.end()) return {};
    return series.host.contains('.') && alike->second.contains('.') ? "" : alike->second;
  }

 private:
  static std::string short_name(std::string_view name) {
    return lower_case(name.substr(0, name.find('.')));
  }

  // A pod that was recreated on another node says nothing about either.
  [[nodiscard]] std::string_view node_of(PodName name) const {
    const auto pod = kube_.pods.find(name);
    if (pod == kube_.pods.end()) return {};
    const std::set<std::string_view> nodes = nodes_of(pod->second);
    return nodes.size() == 1 && nodes_.contains(*nodes.begin()) ? *nodes.begin() : "";
  }

  const KubeSeries& kube_;
  std::set<std::string_view> nodes_;
  std::map<std::string, std::string_view> by_short_name_;  // "" where two nodes share one.
  std::map<std::string_view, PodName> pods_by_name_;
};

}  // namespace

void find_nodes(std::vector<CardSeries>& series, const KubeSeries& kube) {
  // The scrape target's address tells machines apart where the exporter names none.
  const auto machine_of = [](const CardSeries& one) {
    return one.host.empty() ? one.series->name().label("instance") : one.host;
  };
  const NodeFinder finder(kube);
  std::map<std::string_view, std::string_view> by_machine;
  std::map<std::string_view, std::string_view> by_card;
  for (CardSeries& one : series) {
    one.node = finder.find(one);
    if (!one.node.empty() && !machine_of(one).empty()) by_machine[machine_of(one)] = one.node;
  }
  for (CardSeries& one : series) {
    const auto known = by_machine.find(machine_of(one));
    if (one.node.empty() && known != by_machine.end()) one.node = known->second;
    if (!one.node.empty()) by_card[one.uuid] = one.node;
  }
  for (CardSeries& one : series) {
    if (!one.node.empty()) continue;
    one.node = by_card.contains(one.uuid) ? by_card.at(one.uuid) : machine_of(one);
  }
}

}  // namespace gputally::telemetry
