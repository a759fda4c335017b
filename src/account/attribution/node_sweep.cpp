#include "account/attribution/node_sweep.h"

#include <algorithm>
#include <map>

#include "account/attribution/attribute.h"
#include "account/attribution/presence.h"

namespace gputally::attribution {
namespace {

using telemetry::CardHistory;
using telemetry::Cursor;
using telemetry::PodName;
using telemetry::PodState;
using telemetry::Sweep;
using telemetry::Timeline;
using telemetry::UnitState;

// A MIG card also has series without an instance, for its power. They are no unit beside the rest.
void keep_instances_if_any(std::vector<UnitMoment>& units) {
  const auto is_whole = [](const UnitMoment& unit) { return unit.shape() == nullptr; };
  if (!std::ranges::all_of(units, is_whole)) std::erase_if(units, is_whole);
}

// Follows one card through the sweep.
class CardCursor {
 public:
  CardCursor(const CardHistory& history, const Timeline<Presence>& presence)
      : history_(history), presence_(presence) {
    for (const telemetry::UnitHistory& unit : history.units) {
      states_.emplace_back(unit.states);
    }
  }

  const Presence* read_presence(Sweep& sweep) { return sweep.read(presence_); }

  // A card that is not observed is taken to be partitioned as it was when last seen.
  CardMoment read(Sweep& sweep, const Presence& presence) {
    const bool observed = presence.state == Presence::State::observed;
    CardMoment card{.history = &history_, .model = history_.card->model};
    for (std::size_t i = 0; i < states_.size(); ++i) {
      const telemetry::UnitHistory& unit = history_.units[i];
      const UnitState* state = observed ? sweep.read(states_[i]) : nullptr;
      const UnitState* last = observed ? state : value_at(unit.states, presence.seen);
      if (last != nullptr) card.units.push_back({&unit, state, last->total_bytes});
    }
    keep_instances_if_any(card.units);
    return card;
  }

 private:
  const CardHistory& history_;
  Cursor<Presence> presence_;
  std::vector<Cursor<UnitState>> states_;
};

// Which pods ask the node for GPUs, over time. Merged once, as a node may see thousands come and
// go.
Timeline<std::vector<Asker>> askers_over_time(const telemetry::NodeTelemetry& node) {
  struct Change {
    Instant time;
    bool begins;
    Asker asker;
  };
  std::vector<Change> changes;
  for (const telemetry::PodHistory* pod : node.asking) {
    for (const auto& [time, state] : pod->state) {
      if (state.node != node.name || !state.can_hold() || state.asks.empty()) continue;
      changes.push_back({time.start, true, {pod->name, state.asks}});
      changes.push_back({time.end, false, {pod->name, state.asks}});
    }
  }
  std::ranges::sort(changes, {}, [](const Change& one) { return std::pair(one.time, one.begins); });

  Timeline<std::vector<Asker>> timeline;
  std::vector<Asker> askers;  // By name, so that every slice of time sees the same order.
  for (std::size_t i = 0; i + 1 < changes.size(); ++i) {
    const auto place = std::ranges::lower_bound(askers, changes[i].asker.pod, {}, &Asker::pod);
    if (changes[i].begins) {
      askers.insert(place, changes[i].asker);
    } else {
      askers.erase(place);
    }
    const Interval time{changes[i].time, changes[i + 1].time};
    if (!time.empty() && !askers.empty()) timeline.push_back({time, askers});
  }
  return timeline;
}

class NodeSweep {
 public:
  NodeSweep(const telemetry::Cluster& cluster, const telemetry::NodeTelemetry& node,
            std::span<const CardHistory> cards)
      : cluster_(cluster),
        node_(node),
        presence_(presence_on(node.name, cards)),
        askers_(askers_over_time(node)),
        kube_stands_(telemetry::timeline_of(cluster.kube_stands, true)),
        runs_hami_(telemetry::timeline_of(node.runs_hami, true)) {
    for (std::size_t i = 0; i < cards.size(); ++i) {
      in_cards_.emplace_back(cards[i], presence_[i]);
    }
  }

  NodeTenures run(Interval window) && {
    TenureBook book(cluster_, node_);
    std::vector<Interval> without_cards;
    Cursor in_identity(node_.history.identity);
    for (Sweep sweep(window); sweep.going(); sweep.advance()) {
      NodeMoment moment = read_moment(sweep);
      const telemetry::NodeIdentity* identity = sweep.read(in_identity);
      // Some card matches no node, so any inferred card could be that one again.
      const std::vector<Part> parts = attribute(moment, !cluster_.has_unmatched_cards);
      if (moment.cards.empty()) {
        without_cards.push_back(sweep.step());
      } else {
        book.enter(sweep.step(), moment, identity, parts);
      }
    }
    return {std::move(book).close(), united(std::move(without_cards))};
  }

 private:
  NodeMoment read_moment(Sweep& sweep) {
    NodeMoment moment{.listing = sweep.read(in_listing_)};
    if (const auto* askers = sweep.read(in_askers_)) moment.askers = *askers;
    moment.kube_decides = sweep.read(in_kube_stands_) != nullptr && !node_.unmatched;
    moment.runs_hami =
        sweep.read(in_runs_hami_) != nullptr || (moment.listing != nullptr && moment.listing->hami);
    moment.may_have_more_cards = cluster_.has_hostless_cards;
    for (CardCursor& card : in_cards_) {
      const Presence* presence = card.read_presence(sweep);
      if (presence != nullptr && exists(*presence, moment)) {
        moment.cards.push_back(card.read(sweep, *presence));
        read_barred(sweep, moment.cards.back(), moment.barred);
      }
    }
    return moment;
  }

  [[nodiscard]] bool exists(const Presence& presence, const NodeMoment& moment) const {
    if (presence.state == Presence::State::observed) return true;
    const bool in_gap = presence.state == Presence::State::gap;
    if (!moment.kube_decides) return in_gap;
    // A source with pods' series alone lists no node, and so cannot say that one is gone.
    if (cluster_.kube.nodes.empty()) return in_gap || !moment.askers.empty();
    return moment.listing != nullptr;
  }

  void read_barred(Sweep& sweep, const CardMoment& card, std::vector<PodName>& barred) {
    for (const UnitMoment& unit : card.units) {
      if (unit.state == nullptr) continue;
      for (const telemetry::Claim& claim : unit.state->claims) {
        if (is_barred(sweep, claim.pod)) barred.push_back(claim.pod);
      }
      for (const telemetry::Visitor& visitor : unit.state->visitors) {
        if (is_barred(sweep, visitor.pod)) barred.push_back(visitor.pod);
      }
    }
  }

  bool is_barred(Sweep& sweep, PodName pod) {
    auto cursor = in_pods_.find(pod);
    if (cursor == in_pods_.end()) cursor = in_pods_.emplace(pod, cluster_.pods.at(pod).state).first;
    const PodState* state = sweep.read(cursor->second);
    if (state == nullptr) return false;
    // A pod recreated on another node pays there, even while this node's exporter still names it.
    const bool elsewhere = cluster_.kube.nodes.contains(node_.name) && !state->node.empty() &&
                           state->node != node_.name;
    return elsewhere || !state->can_hold();
  }

  const telemetry::Cluster& cluster_;
  const telemetry::NodeTelemetry& node_;
  std::vector<Timeline<Presence>> presence_;
  Timeline<std::vector<Asker>> askers_;
  Timeline<bool> kube_stands_;
  Timeline<bool> runs_hami_;

  Cursor<telemetry::Listing> in_listing_{node_.history.listing};
  Cursor<std::vector<Asker>> in_askers_{askers_};
  Cursor<bool> in_kube_stands_{kube_stands_};
  Cursor<bool> in_runs_hami_{runs_hami_};
  std::vector<CardCursor> in_cards_;
  std::map<PodName, Cursor<PodState>> in_pods_;
};

}  // namespace

NodeTenures sweep_node(const telemetry::Cluster& cluster, const telemetry::NodeTelemetry& node,
                       std::span<const CardHistory> cards, Interval window) {
  return NodeSweep(cluster, node, cards).run(window);
}

}  // namespace gputally::attribution
