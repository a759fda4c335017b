#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "optimise/packing/fleet.h"

namespace gputally::packing {

struct Score {
  std::int64_t worth = 0;
  std::int64_t pods = 0;
  std::int64_t nodes = 0;
  std::int64_t cards = 0;

  [[nodiscard]] bool beats(const Score& other) const {
    return std::tie(worth, pods, other.nodes, other.cards) >
           std::tie(other.worth, other.pods, nodes, cards);
  }
  bool operator==(const Score&) const = default;
};

struct Spot {
  std::size_t host = 0;
  std::size_t card = 0;  // Among the host's shared cards, for a pod that shares one.
};

// What a host holds.
struct Use {
  Pods pods;
  std::vector<Part> shared;  // An empty entry is no card: it waits to be used again.
  int cards = 0;
  std::int64_t cpu = 0;
  std::int64_t memory = 0;
};

// Pods on hosts. The searches call this in their inner loops, so it is all inline.
class Arrangement {
 public:
  explicit Arrangement(const Fleet& fleet)
      : fleet_(&fleet), uses_(fleet.hosts.size()), spots_(fleet.kind_of.size()) {}

  [[nodiscard]] const Fleet& fleet() const { return *fleet_; }
  [[nodiscard]] const Score& score() const { return score_; }
  [[nodiscard]] const Use& use(std::size_t host) const { return uses_[host]; }
  [[nodiscard]] const std::optional<Spot>& spot(std::size_t pod) const { return spots_[pod]; }

  // Whether the host has the hardware, CPU and memory, and `cards` that are empty.
  [[nodiscard]] bool admits(std::size_t index, const Kind& kind, int cards) const {
    const Host& host = fleet_->hosts[index];
    const Use& use = uses_[index];
    return cards <= host.cards - use.cards && kind.cpu <= host.cpu - use.cpu &&
           kind.memory <= host.memory - use.memory && host.is_in(kind.hardware);
  }

  // Whether a pod that shares can join others on this card.
  [[nodiscard]] bool can_join(const Kind& kind, Spot spot) const {
    const std::size_t hardware = fleet_->hosts[spot.host].hardware;
    const Part& used = uses_[spot.host].shared[spot.card];
    return used.size > 0 &&
           used.has_room_for(kind.parts[hardware], fleet_->hardware[hardware].capacity);
  }

  [[nodiscard]] Spot new_card(std::size_t host) const {
    const std::vector<Part>& shared = uses_[host].shared;
    return {host, static_cast<std::size_t>(std::ranges::find(shared, Part{}) - shared.begin())};
  }

  // On the fullest card that has room, if the pod fits the host at all.
  [[nodiscard]] std::optional<Spot> best_spot(const Kind& kind, std::size_t host) const {
    if (!admits(host, kind, kind.cards)) return std::nullopt;
    if (!kind.shares) return Spot{host};
    const std::vector<Part>& shared = uses_[host].shared;
    std::optional<Spot> best;
    for (std::size_t card = 0; card < shared.size(); ++card) {
      if (!can_join(kind, {host, card})) continue;
      if (!best || shared[card] > shared[best->card]) best = Spot{host, card};
    }
    if (!best && admits(host, kind, 1)) best = new_card(host);
    return best;
  }

  void put(std::size_t pod, Spot spot) {
    Use& use = uses_[spot.host];
    if (use.pods.empty()) ++score_.nodes;
    use.pods.push_back(pod);
    spots_[pod] = spot;
    account(fleet_->kind(pod), spot, 1);
  }

  void take(std::size_t pod) {
    const Spot spot = *spots_[pod];
    Use& use = uses_[spot.host];
    std::erase(use.pods, pod);
    if (use.pods.empty()) --score_.nodes;
    spots_[pod].reset();
    account(fleet_->kind(pod), spot, -1);
  }

 private:
  void account(const Kind& kind, Spot spot, int sign) {
    Use& use = uses_[spot.host];
    int cards = sign * kind.cards;
    if (kind.shares) {
      if (spot.card >= use.shared.size()) use.shared.resize(spot.card + 1);
      const Part& part = kind.parts[fleet_->hosts[spot.host].hardware];
      Part& card = use.shared[spot.card];
      if (card.size == 0) ++cards;
      card = sign > 0 ? card + part : card - part;
      if (card.size == 0) --cards;
    }
    use.cards += cards;
    use.cpu += sign * kind.cpu;
    use.memory += sign * kind.memory;
    score_.cards += cards;
    score_.pods += sign;
    score_.worth += sign * kind.worth;
  }

  const Fleet* fleet_;
  std::vector<Use> uses_;
  std::vector<std::optional<Spot>> spots_;
  Score score_;
};

}  // namespace gputally::packing
