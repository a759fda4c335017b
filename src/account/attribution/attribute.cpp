#include "account/attribution/attribute.h"

#include <algorithm>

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

  [[nodiscard]] const Asker* asker_of(const Claim& claim) const {
    const auto found = std::ranges::find(node_.askers, claim.pod, &Asker::pod);
    return found == node_.askers.end() ? nullptr : &*found;
  }

  // A node may share only some of its cards; the resource that a holder asked for says which.
  [[nodiscard]] int replicas_of(const UnitMoment& unit, std::span<const Claim* const> named) const {
    const Asker* asker = named.size() == 1 ? asker_of(*named.front()) : nullptr;
    if (asker != nullptr && asker->asks.size() == 1 && unit.shape() == nullptr &&
        asker->asks.front().resource.mig_profile.empty()) {
      return offer_.replicas(asker->asks.front().resource);
    }
    return offer_.replicas(unit.shape());
  }

  void add_observed(std::size_t card, const UnitMoment& unit) {
    std::vector<const Claim*> holders;
    for (const Claim& claim : unit.state->claims) {
      if (std::ranges::count(node_.barred, claim.pod) == 0) holders.push_back(&claim);
    }
    const int replicas = replicas_of(unit, holders);
    const bool shared =
        replicas > 1 || holders.size() > 1 || std::ranges::any_of(holders, &Claim::by_replica);

    // Without vgpu the exporter names one sharer of many, and it never knows a fraction. Requests
    // then say more, unless the pod's memory was measured.
    const bool measured = memory_known_per_pod(node_.cards[card], unit);
    std::erase_if(holders, [&](const Claim* claim) {
      const Asker* asker = asker_of(*claim);
      if (asker == nullptr || (measured && claim->bytes)) return false;
      return (replicas > 1 && !claim->by_replica) || asks_for_fraction(node_, *asker);
    });
    for (const Claim* claim : holders) {
      placed_.push_back({claim->pod, unit.shape(), claim->replicas});
    }
    split_unit(node_, card, unit, holders, replicas, shared, parts_);
  }

  // Instances can exceed their card under the max basis, or for a moment while it is repartitioned.
  // Empty ones give way first. What they all leave is unpartitioned.
  void fit_instances(std::size_t card, std::size_t first) {
    const std::span<Part> parts = std::span(parts_).subspan(first);
    const auto is_free = [](const Part& part) { return part.grounds.kind == Kind::free; };
    Part rest{.card = card,
              .grounds = {.evidence = Evidence::exporter, .rule = Rule::unpartitioned}};
    if (node_.cards[card].units.front().state == nullptr) rest.grounds = unobserved();
    for (const Basis basis : records::kBases) {
      const records::Share left =
          fit_within(shares_of(parts, basis, std::not_fn(is_free)), records::kWholeCard);
      rest.shares[basis] = fit_within(shares_of(parts, basis, is_free), left);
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
