#include "account/attribution/attribute.h"

#include <algorithm>
#include <limits>

#include "account/attribution/offer.h"
#include "account/attribution/requests.h"
#include "account/attribution/shares.h"
#include "account/attribution/split_unit.h"

namespace gputally::attribution {
namespace {

using records::Basis;
using records::Evidence;
using records::Kind;
using records::Rule;
using telemetry::Claim;

constexpr int kAllReplicas = std::numeric_limits<int>::max();

class Attribution {
 public:
  Attribution(const NodeMoment& node, const Offer& offer) : node_(node), offer_(offer) {}

  std::vector<Part> run() && {
    for (std::size_t card = 0; card < node_.cards.size(); ++card) {
      const std::size_t first = parts_.size();
      for (const UnitMoment& unit : node_.cards[card].units) {
        if (unit.state != nullptr) {
          add_observed(card, unit);
        } else {
          parts_.push_back({card, &unit, {}, unobserved(), size_of(unit.shape())});
        }
      }
      if (node_.cards[card].partitioned()) fit_instances(card, first);
    }
    draw_requests(node_, offer_, std::move(placed_), parts_);
    return std::move(parts_);
  }

 private:
  [[nodiscard]] Grounds unobserved() const {
    if (!node_.kube_decides) return {.kind = Kind::unknown, .rule = Rule::gap};
    return {.evidence = Evidence::requests, .rule = Rule::left_by_requests, .estimated = true};
  }

  void add_observed(std::size_t card, const UnitMoment& unit) {
    const Occupants occupants = occupants_of(node_, offer_, node_.cards[card], unit);
    const bool all_observed = std::ranges::all_of(
        node_.cards, [](const CardMoment& one) { return one.units.front().state != nullptr; });
    for (const Claim& holder : occupants.holders) {
      // Measured memory is a pod's whole charge, however many replicas it asked for.
      const bool settled = occupants.shared && occupants.measured && holder.bytes && all_observed;
      placed_.push_back({holder.pod, unit.shape(), settled ? kAllReplicas : holder.replicas});
    }
    split_unit(card, unit, occupants, parts_);
  }

  // Instances can exceed their card under the max basis, or for a moment while it is repartitioned.
  // Empty ones give way first, and pods last. What they all leave is unpartitioned.
  void fit_instances(std::size_t card, std::size_t first) {
    const std::span<Part> parts = std::span(parts_).subspan(first);
    const auto turn_of = [](const Part& part) {
      if (!part.pod.empty()) return 0;
      return part.grounds.kind == Kind::free ? 2 : 1;
    };
    Part rest{.card = card,
              .grounds = {.evidence = Evidence::exporter, .rule = Rule::unpartitioned}};
    if (node_.cards[card].units.front().state == nullptr) rest.grounds = unobserved();
    for (const Basis basis : records::kBases) {
      records::Share& left = rest.shares[basis] = records::kWholeCard;
      for (const int turn : {0, 1, 2}) {
        const auto in_turn = [&](const Part& part) { return turn_of(part) == turn; };
        left = fit_within(shares_of(parts, basis, in_turn), left);
      }
    }
    parts_.push_back(rest);
  }

  const NodeMoment& node_;
  const Offer& offer_;
  std::vector<Part> parts_;
  std::vector<Placement> placed_;
};

// Drops empty parts and joins those that would be the same line.
void tidy(std::vector<Part>& parts) {
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    // Only requests and what they leave can repeat.
    if (part->grounds.evidence != Evidence::requests) continue;
    const auto twin = std::find_if(parts.begin(), part, [&](const Part& other) {
      return other.card == part->card && other.unit == part->unit && other.pod == part->pod &&
             other.grounds == part->grounds;
    });
    if (twin == part) continue;
    for (const Basis basis : records::kBases) {
      twin->shares[basis] += std::exchange(part->shares[basis], 0);
    }
  }
  std::erase_if(parts, [](const Part& part) { return part.shares == Shares{}; });
}

}  // namespace

std::vector<Part> attribute(NodeMoment& node, bool infer_cards) {
  const Offer offer(node);
  if (infer_cards) {
    node.cards.resize(static_cast<std::size_t>(offer.cards()),
                      {.model = offer.model(), .units = {UnitMoment{}}});
  }
  std::vector<Part> parts = Attribution(node, offer).run();
  tidy(parts);
  return parts;
}

}  // namespace gputally::attribution
