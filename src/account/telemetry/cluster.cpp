#include "account/telemetry/cluster.h"

#include <algorithm>
#include <set>

#include "account/telemetry/agent_pods.h"
#include "account/telemetry/node_finder.h"
#include "base/core/parallel.h"

namespace gputally::telemetry {

Result<std::vector<std::unique_ptr<Cluster>>> Cluster::assemble(
    std::vector<prometheus::SeriesRef> series, std::string_view default_name, Interval range,
    const Mask* mask) {
  // A fixed order settles every tie the same way, in whatever order the source answered.
  const auto name_of = [](const prometheus::SeriesRef& one) -> const prometheus::SeriesName& {
    return one->name();
  };
  std::ranges::sort(series, {}, name_of);
  series.erase(std::ranges::unique(series, {}, name_of).begin(), series.end());

  std::map<std::string_view, std::vector<prometheus::SeriesRef>> by_cluster;
  for (const prometheus::SeriesRef& one : series) {
    const std::string_view label = one->name().label("cluster");
    by_cluster[label.empty() ? default_name : label].push_back(one);
  }
  std::vector<std::unique_ptr<Cluster>> clusters;
  for (auto& [cluster_name, own] : by_cluster) {
    Cluster& cluster = *clusters.emplace_back(std::make_unique<Cluster>());
    cluster.name = cluster_name;
    cluster.range = range;
    cluster.series_ = std::move(own);
    TRY(cluster.interpret(mask));
  }
  return clusters;
}

Result<void> Cluster::interpret(const Mask* mask) {
  std::vector<prometheus::SeriesRef> of_cards;
  for (const prometheus::SeriesRef& one : series_) {
    if (card_metric(one->name().metric) != nullptr) {
      of_cards.push_back(one);
    } else {
      kube.add(*one);
    }
  }
  card_series = TRY(describe_card_series(of_cards));
  for (const CardSeries& one : card_series) {
    if (one.holder.empty() || one.metric->from_agent()) continue;
    kube.pods[one.holder].named_on.push_back(&one);
  }
  join_agents_pods(card_series, kube, mask);
  TRY(read_nodes());
  TRY(read_pods());
  TRY(find_when_kube_stands());
  place_cards();
  place_asks();
  return {};
}

Result<void> Cluster::read_nodes() {
  std::vector<NodeTelemetry*> listed;
  listed.reserve(kube.nodes.size());
  for (const auto& [node_name, series] : kube.nodes) {
    listed.push_back(&(nodes[node_name] = {.name = node_name}));
  }
  return try_parallel_for(listed.size(), [&](std::size_t i) -> Result<void> {
    listed[i]->history = TRY(node_history(kube.nodes.at(listed[i]->name), range));
    return {};
  });
}

Result<void> Cluster::read_pods() {
  std::vector<PodHistory*> wanted;
  std::map<std::string_view, Timeline<records::Labels>> namespace_labels;
  for (const auto& [pod, series] : kube.pods) {
    const bool matters = series.asks_for_gpus() || !series.named_on.empty() || series.seen_by_agent;
    if (!matters || is_reservation_pod(pod)) continue;
    wanted.push_back(&(pods[pod] = {.name = pod}));
    if (namespace_labels.contains(pod.name_space)) continue;
    const SeriesList& of_namespace = kube.namespace_labels[pod.name_space];
    namespace_labels[pod.name_space] =
        stretched(TRY(labels_over_time(of_namespace, range)), kLabelReach);
  }
  return try_parallel_for(wanted.size(), [&](std::size_t i) -> Result<void> {
    PodHistory& pod = *wanted[i];
    pod.state = TRY(pod_states(kube.pods.at(pod.name), range));
    pod.profile =
        TRY(pod_profiles(pod.name, kube, namespace_labels.at(pod.name.name_space), range));
    return {};
  });
}

Result<void> Cluster::find_when_kube_stands() {
  const auto add = [&](const Intervals& more) {
    kube_stands.insert(kube_stands.end(), more.begin(), more.end());
  };
  for (const auto& [node_name, node] : nodes) {
    add(extent_of(node.history.listing));
  }
  kube_stands = united(std::move(kube_stands));

  // Nodes nearly always cover the slice. Only what they leave open is worth reading the rest for.
  const Intervals open = without({range.widened(-kHorizon)}, kube_stands);
  if (open.empty()) return {};
  const Interval around = Interval{open.front().start, open.back().end}.widened(kHorizon);
  prometheus::Samples samples;
  for (const prometheus::Series* series : kube.all) {
    TRY(read_samples(*series, around, samples));
    add(extent_of(standing(samples, samples.times)));
  }
  kube_stands = united(std::move(kube_stands));
  return {};
}

void Cluster::place_cards() {
  find_nodes(card_series, kube);
  std::map<std::string_view, std::vector<const CardSeries*>> by_card;
  for (const CardSeries& one : card_series) {
    by_card[one.uuid].push_back(&one);
  }
  for (const CardSeries& one : card_series) {
    // Cards of no known machine have nothing to do with one another.
    NodeTelemetry& node = nodes[one.node.empty() ? one.uuid : one.node];
    node.name = one.node;
    node.unmatched = !kube.nodes.empty() && !kube.nodes.contains(one.node);
    has_unmatched_cards = has_unmatched_cards || node.unmatched;
    has_hostless_cards = has_hostless_cards || (node.unmatched && one.host.empty());
    node.cards.try_emplace(one.uuid, by_card.at(one.uuid));
  }
}

void Cluster::place_asks() {
  for (const auto& [pod_name, pod] : pods) {
    std::set<std::string_view> asked;
    for (const auto& [time, state] : pod.state) {
      if (state.asks.empty() || state.node.empty()) continue;
      asked.insert(state.node);
      if (state.placed_by_hami ||
          std::ranges::count(state.asks, Ask::Scheduler::hami, &Ask::scheduler) > 0) {
        nodes[state.node].runs_hami.push_back(time.widened(kLabelReach));
      }
    }
    for (const std::string_view node_name : asked) {
      nodes[node_name].name = node_name;
      nodes[node_name].asking.push_back(&pod);
    }
  }
  for (auto& [node_name, node] : nodes) {
    node.runs_hami = united(std::move(node.runs_hami));
  }
}

}  // namespace gputally::telemetry
