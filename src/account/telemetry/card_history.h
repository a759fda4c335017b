#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "account/records/usage.h"
#include "account/telemetry/card_series.h"
#include "account/telemetry/timeline.h"
#include "base/core/gpu_catalogue.h"

namespace gputally::telemetry {

// A pod that the agent or the exporter names as a holder of a card or MIG instance.
struct Claim {
  PodName pod;
  int replicas = 1;
  bool by_replica = false;  // The exporter's series carry vgpu, so it names every sharer.
  // Its memory. Unless the agent measured it, this may be a copy of the card's.
  std::optional<double> bytes;
  bool operator==(const Claim&) const = default;

  // Such a claim makes its card a shared one, even as the only claim.
  [[nodiscard]] bool takes_replicas() const { return by_replica || replicas > 1; }
};

// A pod that has processes on a card and no claim to it.
struct Visitor {
  PodName pod;
  double bytes = 0;
  bool operator==(const Visitor&) const = default;
};

struct Memory {
  double used = 0;
  double reserved = 0;
  bool operator==(const Memory&) const = default;
};

// What the shares of a card or MIG instance depend on. Values that change with every scrape are
// left out unless they matter, so that a day of one holder is one state.
struct UnitState {
  std::vector<Claim> claims;
  bool in_use = false;
  std::optional<double> total_bytes;
  std::optional<Memory> own_memory;  // From the card's own series, where it is shared.

  bool assigned_by_agent = false;  // The claims are the kubelet's, and complete.
  bool measured_by_agent = false;  // Memory and visitors come from the driver's list of processes.
  std::optional<int> replicas;     // What the kubelet offers of it.
  std::vector<Visitor> visitors;
  bool operator==(const UnitState&) const = default;
};

// A whole card, or one MIG instance of it.
struct UnitHistory {
  std::string_view profile;
  std::optional<MigShape> shape;  // Absent for the whole card.
  Timeline<UnitState> states;
  // Known values only. Power belongs to the card.
  records::PerSignal<Timeline<double>> signals{};
  Timeline<double> used_bytes;
};

// An unbroken stretch in which the card reported from one node and index.
struct Sighting {
  Interval time;
  Instant last_sample;
  std::string_view node;
  std::string_view index;
};

struct CardHistory {
  std::shared_ptr<const records::Card> card;
  std::vector<UnitHistory> units;
  std::vector<Sighting> sightings;
  Timeline<double> watts;
};

// From all the series of one card.
Result<CardHistory> card_history(std::span<const CardSeries* const> series, Interval range,
                                 records::Detail detail);

}  // namespace gputally::telemetry
