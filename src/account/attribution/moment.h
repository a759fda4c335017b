#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "account/records/usage.h"
#include "account/telemetry/card_history.h"
#include "account/telemetry/node_history.h"
#include "account/telemetry/pod_history.h"

// One node at one moment: the input and output of the pure rules.
namespace gputally::attribution {

using Shares = records::PerBasis<records::Share>;

// A whole card or one MIG instance.
struct UnitMoment {
  const telemetry::UnitHistory* history = nullptr;  // Null on an inferred card.
  const telemetry::UnitState* state = nullptr;      // Null while it is not observed.
  std::optional<double> total_bytes;                // As it last reported.

  [[nodiscard]] const MigShape* shape() const {
    return history != nullptr && history->shape ? &*history->shape : nullptr;
  }
};

struct CardMoment {
  const telemetry::CardHistory* history = nullptr;  // Null on an inferred card.
  std::string_view model;
  std::vector<UnitMoment> units;  // The whole card, or its MIG instances; never empty.

  [[nodiscard]] bool partitioned() const { return units.front().shape() != nullptr; }
};

// An unfinished pod that is bound to the node.
struct Asker {
  telemetry::PodName pod;
  std::span<const telemetry::Ask> asks;
};

struct NodeMoment {
  const telemetry::Listing* listing = nullptr;
  // kube-state-metrics speaks for the node, so a card that is not observed is free, not unknown.
  bool kube_decides = false;
  bool runs_hami = false;
  // Cards that name no host could be this node's, so its capacity says nothing about replicas.
  bool may_have_more_cards = false;
  std::vector<CardMoment> cards;
  std::vector<Asker> askers;
  // Pods named on its cards that kube-state-metrics shows as finished, not yet bound, or elsewhere.
  std::vector<telemetry::PodName> barred;
};

// Why somebody has a share.
struct Grounds {
  records::Kind kind = records::Kind::free;
  records::Evidence evidence = records::Evidence::none;
  records::Rule rule = records::Rule::no_holder;
  bool estimated = false;
  bool exclusive = false;
  auto operator<=>(const Grounds&) const = default;
};

// One party's share of one card.
struct Part {
  std::size_t card = 0;
  const UnitMoment* unit = nullptr;  // Null for space outside every MIG instance.
  telemetry::PodName pod;
  Grounds grounds;
  Shares shares{};
};

}  // namespace gputally::attribution
