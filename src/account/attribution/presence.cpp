#include "account/attribution/presence.h"

#include <algorithm>

#include "account/telemetry/standing.h"

namespace gputally::attribution {
namespace {

using telemetry::CardHistory;
using telemetry::kHorizon;
using telemetry::Sighting;
using telemetry::Timeline;
using State = Presence::State;

Timeline<Presence> presence_alone(std::string_view node, const std::vector<Sighting>& sightings) {
  Timeline<Presence> presence;
  Instant decided = kDistantPast;
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    const Sighting& sighting = sightings[i];
    const Instant start = sighting.time.start;
    const Instant next = i + 1 < sightings.size() ? sightings[i + 1].time.start : kDistantFuture;
    const Instant horizon = sighting.last_sample + kHorizon;
    const Interval after{sighting.time.end, std::min(next, horizon)};
    if (sighting.node == node) {
      append(presence, {std::max(decided, start - kHorizon), start}, {State::nearby, start});
      append(presence, sighting.time, {});
      append(presence, after, {next <= horizon ? State::gap : State::nearby, sighting.last_sample});
    }
    decided = std::max(after.start, after.end);
  }
  return presence;
}

bool ever_side_by_side(const CardHistory& a, const CardHistory& b) {
  return std::ranges::any_of(a.sightings, [&](const Sighting& one) {
    return std::ranges::any_of(b.sightings, [&](const Sighting& other) {
      return one.node == other.node && one.time.start <= other.last_sample &&
             other.time.start <= one.last_sample;
    });
  });
}

// When `rival` has the slot: from each of its sightings until `card` is next seen, and before the
// first sighting of the two if that is the rival's.
Intervals time_lost_to(const CardHistory& rival, const CardHistory& card, std::string_view node) {
  std::vector<Interval> lost;
  const auto start_of = [](const Sighting& sighting) { return sighting.time.start; };
  for (const Sighting& sighting : rival.sightings) {
    if (sighting.node != node) continue;
    const auto next = std::ranges::upper_bound(card.sightings, sighting.time.start, {}, start_of);
    Interval held{sighting.time.start, sighting.last_sample + kHorizon};
    if (next != card.sightings.end()) held.end = std::min(held.end, next->time.start);
    // The card keeps the slot for as long as it is remembered.
    const Instant forgotten =
        next == card.sightings.begin() ? kDistantPast : (next - 1)->last_sample + kHorizon;
    held.start = std::clamp(forgotten, held.start - kHorizon, held.start);
    lost.push_back(held);
  }
  return united(std::move(lost));
}

Timeline<Presence> without(const Timeline<Presence>& presence, const Intervals& lost) {
  Timeline<Presence> kept;
  for (const auto& [time, value] : presence) {
    for (const Interval& rest : gputally::without({time}, lost)) {
      kept.push_back({rest, value});
    }
  }
  return kept;
}

}  // namespace

std::vector<Timeline<Presence>> presence_on(std::string_view node,
                                            std::span<const CardHistory> cards) {
  std::vector<Timeline<Presence>> all;
  for (const CardHistory& card : cards) {
    Timeline<Presence> presence = presence_alone(node, card.sightings);
    // Without a node's name, equal indexes may well be on different machines.
    const bool has_slot = !node.empty() && !card.card->index.empty();
    for (const CardHistory& rival : cards) {
      if (has_slot && &rival != &card && rival.card->index == card.card->index &&
          !ever_side_by_side(card, rival)) {
        presence = without(presence, time_lost_to(rival, card, node));
      }
    }
    all.push_back(std::move(presence));
  }
  return all;
}

}  // namespace gputally::attribution
