#include "account/attribution/requests.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "account/attribution/shares.h"

namespace gputally::attribution {
namespace {

using records::Basis;
using records::Evidence;
using records::Kind;
using records::Rule;
using records::Share;
using telemetry::Ask;

// A request that no other evidence has placed.
struct Want {
  telemetry::PodName pod;
  std::optional<MigShape> shape;
  Rule rule = Rule::request;
  Shares shares{};
};

bool same_shape(const MigShape* shape, const std::optional<MigShape>& other) {
  return shape == nullptr ? !other.has_value() : *shape == other;
}

std::optional<double> card_bytes(const NodeMoment& node, const Offer& offer) {
  for (const CardMoment& card : node.cards) {
    const std::optional<double> total = card.units.front().total_bytes;
    if (!card.partitioned() && total) return total;
  }
  return offer.card_bytes();
}

// Of each card asked for. Bytes of a card whose size is not known fall back on one replica.
double memory_fraction(const Ask& ask, std::optional<double> total, int replicas) {
  if (ask.fraction) return std::min(1.0, *ask.fraction);
  if (!ask.bytes) return 1;
  return total ? std::min(1.0, *ask.bytes / *total) : 1.0 / replicas;
}

Want want_of(const NodeMoment& node, const Offer& offer, telemetry::PodName pod, const Ask& ask) {
  Want want{.pod = pod, .shape = offer.shape_of(ask.resource)};
  const Shares size = size_of(want.shape ? &*want.shape : nullptr);
  const int replicas = offer.replicas(ask.resource);
  double by_memory = 1.0 / replicas;
  double by_slots = by_memory;
  // On a HAMi node a plain request is HAMi's too, and gets all of the card's memory.
  if (ask.scheduler != Ask::Scheduler::plain || node.runs_hami) {
    want.rule = Rule::fraction;
    by_memory = memory_fraction(ask, card_bytes(node, offer), replicas);
    // Without replicas to count, the fraction is the pod's only measure.
    if (replicas == 1 || ask.scheduler == Ask::Scheduler::kai) by_slots = by_memory;
  }
  want.shares[Basis::memory] = part_of(size[Basis::memory], ask.amount * by_memory);
  want.shares[Basis::slots] = part_of(size[Basis::slots], ask.amount * by_slots);
  want.shares[Basis::max] = std::max(want.shares[Basis::memory], want.shares[Basis::slots]);
  return want;
}

// Takes from an ask what is already placed: first on units of its own shape, then on any.
void discount(std::vector<Ask>& asks, telemetry::PodName pod, const Offer& offer,
              std::vector<Placement>& placed) {
  for (const bool any_shape : {false, true}) {
    for (Ask& ask : asks) {
      for (Placement& one : placed) {
        if (one.pod != pod || one.replicas == 0) continue;
        if (!any_shape && !same_shape(one.shape, offer.shape_of(ask.resource))) continue;
        const int taken = std::min(one.replicas, static_cast<int>(std::ceil(ask.amount)));
        one.replicas -= taken;
        ask.amount = std::max(0.0, ask.amount - taken);
      }
    }
  }
}

std::vector<Want> unplaced_wants(const NodeMoment& node, const Offer& offer,
                                 std::vector<Placement>& placed) {
  std::vector<Want> wants;
  std::vector<Ask> asks;
  for (const Asker& asker : node.askers) {
    asks.assign(asker.asks.begin(), asker.asks.end());
    discount(asks, asker.pod, offer, placed);
    for (const Ask& ask : asks) {
      if (ask.amount > 0) wants.push_back(want_of(node, offer, asker.pod, ask));
    }
  }
  return wants;
}

bool in_pool(const Part& part) {
  const Kind kind = part.grounds.kind;
  return kind == Kind::free || kind == Kind::unattributed || kind == Kind::unknown;
}

constexpr Grounds kLeftByRequests{.kind = Kind::free,
                                  .evidence = Evidence::requests,
                                  .rule = Rule::left_by_requests,
                                  .estimated = true};

// Requests name no card, so this is a guess. It decides which card's price and row a share gets.
enum class Likelihood : std::uint8_t { named_there, in_use, not_observed, same_shape, other };

Likelihood likelihood(const Want& want, const Part& pool) {
  if (pool.unit == nullptr || !same_shape(pool.unit->shape(), want.shape)) return Likelihood::other;
  const telemetry::UnitState* state = pool.unit->state;
  if (state == nullptr) return Likelihood::not_observed;
  if (std::ranges::count(state->claims, want.pod, &telemetry::Claim::pod) > 0) {
    return Likelihood::named_there;
  }
  return state->in_use ? Likelihood::in_use : Likelihood::same_shape;
}

void scale_to_pool(std::vector<Want>& wants, const std::vector<Part>& pools) {
  for (const Basis basis : records::kBases) {
    Share available = 0;
    for (const Part& pool : pools) {
      available += pool.shares[basis];
    }
    std::vector<Share*> wanted;
    wanted.reserve(wants.size());
    for (Want& want : wants) {
      wanted.push_back(&want.shares[basis]);
    }
    fit_within(wanted, available);
  }
}

void pour(Part& pool, Want& want, std::vector<Part>& parts) {
  Part part{.card = pool.card, .unit = pool.unit, .pod = want.pod};
  part.grounds = {
      .kind = Kind::held, .evidence = Evidence::requests, .rule = want.rule, .estimated = true};
  for (const Basis basis : records::kBases) {
    part.shares[basis] = std::min(pool.shares[basis], want.shares[basis]);
    pool.shares[basis] -= part.shares[basis];
    want.shares[basis] -= part.shares[basis];
  }
  if (part.shares == Shares{}) return;
  pool.grounds = kLeftByRequests;
  parts.push_back(part);
}

}  // namespace

bool asks_kai(const Asker& asker) {
  return std::ranges::count(asker.asks, Ask::Scheduler::kai, &Ask::scheduler) > 0;
}

void draw_requests(const NodeMoment& node, const Offer& offer, std::vector<Placement> placed,
                   std::vector<Part>& parts) {
  std::vector<Want> wants = unplaced_wants(node, offer, placed);
  if (wants.empty()) return;

  std::vector<Part> pools;
  std::ranges::copy_if(parts, std::back_inserter(pools), in_pool);
  std::erase_if(parts, in_pool);
  for (Part& pool : pools) {
    if (pool.grounds.kind != Kind::free) pool.grounds = kLeftByRequests;
  }
  scale_to_pool(wants, pools);
  for (const Likelihood round :
       {Likelihood::named_there, Likelihood::in_use, Likelihood::not_observed,
        Likelihood::same_shape, Likelihood::other}) {
    for (Want& want : wants) {
      for (Part& pool : pools) {
        if (likelihood(want, pool) == round) pour(pool, want, parts);
      }
    }
  }
  parts.insert(parts.end(), pools.begin(), pools.end());
}

}  // namespace gputally::attribution
