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

// Without a node's name, equal indexes may well be on different machines.
bool same_slot(const Sighting& a, const Sighting& b) {
  return !a.node.empty() && !a.index.empty() && a.node == b.node && a.index == b.index;
}

// One scrape that has both the old card and the new is a change-over, not two cards.
bool follows(const Sighting& later, const Sighting& earlier) {
  return later.time.start >= earlier.last_sample && later.time.start > earlier.time.start;
}

bool ever_side_by_side(const CardHistory& a, const CardHistory& b) {
  return std::ranges::any_of(a.sightings, [&](const Sighting& one) {
    return std::ranges::any_of(b.sightings, [&](const Sighting& other) {
      return same_slot(one, other) && !follows(one, other) && !follows(other, one);
    });
  });
}

// The time around one of a card's sightings in which another card has its slot. `next` is when the
// card is seen again.
Intervals time_lost(const CardHistory& card, const Sighting& own, Instant next,
                    std::span<const CardHistory> cards) {
  const bool returns = next <= own.last_sample + kHorizon;
  std::vector<Interval> lost;
  for (const CardHistory& rival : cards) {
    if (&rival == &card) continue;
    for (const Sighting& other : rival.sightings) {
      if (!same_slot(own, other)) continue;
      if (other.time.start < own.time.start) {
        lost.push_back({kDistantPast, std::min(other.last_sample + kHorizon, own.time.start)});
      }
      if (follows(other, own) && !ever_side_by_side(card, rival)) {
        lost.push_back({other.time.start, next});
      } else if (!returns && other.last_sample > own.last_sample) {
        lost.push_back({std::max(other.time.start, own.time.end), next});
      }
    }
  }
  return united(std::move(lost));
}

Timeline<Presence> presence_of(const CardHistory& card, std::string_view node,
                               std::span<const CardHistory> cards) {
  const std::vector<Sighting>& sightings = card.sightings;
  Timeline<Presence> presence;
  Instant decided = kDistantPast;
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    const Sighting& sighting = sightings[i];
    const Instant start = sighting.time.start;
    const Instant next = i + 1 < sightings.size() ? sightings[i + 1].time.start : kDistantFuture;
    const Instant horizon = sighting.last_sample + kHorizon;
    const Interval after{sighting.time.end, std::min(next, horizon)};
    if (sighting.node == node) {
      const Intervals lost = time_lost(card, sighting, next, cards);
      const auto add = [&](Interval time, Presence value) {
        for (const Interval& kept : without({time}, lost)) {
          append(presence, kept, value);
        }
      };
      add({std::max(decided, start - kHorizon), start}, {State::nearby, start});
      add(sighting.time, {});
      add(after, {next <= horizon ? State::gap : State::nearby, sighting.last_sample});
    }
    decided = std::max(after.start, after.end);
  }
  return presence;
}

}  // namespace

std::vector<Timeline<Presence>> presence_on(std::string_view node,
                                            std::span<const CardHistory> cards) {
  std::vector<Timeline<Presence>> all;
  all.reserve(cards.size());
  for (const CardHistory& card : cards) {
    all.push_back(presence_of(card, node, cards));
  }
  return all;
}

}  // namespace gputally::attribution
