#include "account/attribution/slice.h"

#include <algorithm>

#include "account/attribution/meter.h"
#include "account/attribution/node_sweep.h"
#include "account/telemetry/serving.h"
#include "base/core/parallel.h"

namespace gputally::attribution {
namespace {

using records::Period;

// Calls `visit(index, piece)` for each period's piece of `time`.
template <class Visit>
void cut_by(std::span<const Interval> periods, Interval time, Visit visit) {
  auto period = std::ranges::upper_bound(periods, time.start, {}, &Interval::end);
  for (; period != periods.end() && period->start < time.end; ++period) {
    visit(static_cast<std::size_t>(period - periods.begin()), time.clipped(*period));
  }
}

// One node's records and waiting requests in each period, and when its cards were observed.
struct NodeUsage {
  std::vector<Period> periods;
  std::vector<Interval> observed;
};

// The signals of a node's pods, each read once, and only if minutes are wanted.
class PodWork {
 public:
  PodWork(const telemetry::Cluster& cluster, records::Detail detail)
      : cluster_(cluster), wanted_(detail == records::Detail::minutes) {}

  Result<const telemetry::PodSignals*> of(const records::Line& line) {
    if (!wanted_ || !line.pod) return &none_;
    const auto pod = cluster_.kube.pods.find({line.pod->name_space, line.pod->name});
    const auto [known, is_new] = signals_.try_emplace(pod->first);
    if (is_new) known->second = TRY(telemetry::pod_signals(pod->second, cluster_.range));
    return &known->second;
  }

 private:
  const telemetry::Cluster& cluster_;
  bool wanted_;
  telemetry::PodSignals none_;
  std::map<telemetry::PodName, telemetry::PodSignals> signals_;
};

// Enters what the pod asks of `node` within `during`; an empty node means that it is not bound.
void add_waiting(const telemetry::PodHistory& pod, std::string_view node, const Intervals& during,
                 std::span<const Interval> intervals, std::vector<Period>& periods) {
  const auto idle = telemetry::timeline_of(during, true);
  telemetry::Cursor in_idle(idle);
  telemetry::Cursor in_state(pod.state);
  telemetry::Cursor in_profile(pod.profile);
  for (telemetry::Sweep sweep; sweep.going(); sweep.advance()) {
    if (sweep.read(in_idle) == nullptr) continue;
    const telemetry::PodState* state = sweep.read(in_state);
    if (state == nullptr || state->finished || state->node != node) continue;
    const telemetry::PodRef& profile = *sweep.read(in_profile);
    cut_by(intervals, sweep.step(), [&](std::size_t index, Interval piece) {
      for (const telemetry::Ask& ask : state->asks) {
        periods[index].waiting.push_back({.pod = profile,
                                          .node = std::string(node),
                                          .resource = ask.resource.name(),
                                          .amount = ask.amount * ask.fraction.value_or(1),
                                          .interval = piece});
      }
    });
  }
}

Result<NodeUsage> node_usage(const telemetry::Cluster& cluster,
                             const telemetry::NodeTelemetry& node,
                             std::span<const Interval> periods, records::Detail detail,
                             records::Minutes minutes) {
  NodeUsage usage{.periods = std::vector<Period>(periods.size())};
  std::vector<telemetry::CardHistory> cards;
  for (const auto& [uuid, series] : node.cards) {
    cards.push_back(TRY(telemetry::card_history(series, cluster.range, detail)));
    for (const telemetry::Sighting& sighting : cards.back().sightings) {
      usage.observed.push_back(sighting.time);
    }
  }
  // By index, as requests are put on the first card that suits them.
  std::ranges::stable_sort(cards, {}, [](const telemetry::CardHistory& card) {
    return std::pair(card.card->index.size(), std::string_view(card.card->index));
  });

  const NodeTenures swept =
      sweep_node(cluster, node, cards, {periods.front().start, periods.back().end});
  PodWork work(cluster, detail);
  for (const Tenure& tenure : swept.tenures) {
    const telemetry::PodSignals& signals = *TRY(work.of(*tenure.line));
    for (const Interval& stretch : extent_of(tenure.shares)) {
      cut_by(periods, stretch, [&](std::size_t index, Interval piece) {
        records::Record& record =
            usage.periods[index].records.emplace_back(meter(tenure, piece, detail, minutes));
        for (const auto& [name, signal] : signals) {
          add_minutes(name, signal, record);
        }
      });
    }
  }
  for (const telemetry::PodHistory* pod : node.asking) {
    add_waiting(*pod, node.name, swept.without_cards, periods, usage.periods);
  }
  return usage;
}

bool may_have_gpus(const telemetry::NodeTelemetry& node) {
  const auto offers_gpus = [](const telemetry::Span<telemetry::Listing>& span) {
    return !span.value.capacity.empty() || span.value.labels.contains("nvidia_com_gpu_count");
  };
  return !node.cards.empty() || !node.asking.empty() ||
         std::ranges::any_of(node.history.listing, offers_gpus);
}

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
  from = {};
}

}  // namespace

Result<std::vector<Period>> attribute_slice(const telemetry::Cluster& cluster,
                                            std::span<const Interval> periods,
                                            records::Detail detail, records::Minutes minutes) {
  std::vector<const telemetry::NodeTelemetry*> nodes;
  for (const auto& [name, node] : cluster.nodes) {
    if (may_have_gpus(node)) nodes.push_back(&node);
  }
  std::vector<NodeUsage> usages(nodes.size());
  TRY(try_parallel_for(nodes.size(), [&](std::size_t i) -> Result<void> {
    usages[i] = TRY(node_usage(cluster, *nodes[i], periods, detail, minutes));
    return {};
  }));

  std::vector<Period> usage(periods.size());
  Intervals covered = cluster.kube_stands;
  for (NodeUsage& node : usages) {
    move_to_end(node.observed, covered);
    for (std::size_t i = 0; i < periods.size(); ++i) {
      move_to_end(node.periods[i].records, usage[i].records);
      move_to_end(node.periods[i].waiting, usage[i].waiting);
    }
  }
  for (const auto& [name, pod] : cluster.pods) {
    add_waiting(pod, "", {kAllTime}, periods, usage);
  }
  covered = united(std::move(covered));
  for (std::size_t i = 0; i < periods.size(); ++i) {
    usage[i].cluster = cluster.name;
    usage[i].interval = periods[i];
    usage[i].covered = clipped(covered, periods[i]);
  }
  return usage;
}

}  // namespace gputally::attribution
