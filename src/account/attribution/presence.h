#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "account/telemetry/card_history.h"

namespace gputally::attribution {

// What its own samples say about a card's being on a node.
struct Presence {
  enum class State : std::uint8_t {
    observed,
    gap,     // Between two samples at most two hours apart.
    nearby,  // Within two hours of a sample: it exists only if kube-state-metrics lists the node.
  };

  State state = State::observed;
  Instant seen{};  // While not observed: a moment close by at which it was.
  bool operator==(const Presence&) const = default;
};

// One timeline for each of `cards`. Cards that follow one another at the same index are present one
// at a time.
std::vector<telemetry::Timeline<Presence>> presence_on(
    std::string_view node, std::span<const telemetry::CardHistory> cards);

}  // namespace gputally::attribution
