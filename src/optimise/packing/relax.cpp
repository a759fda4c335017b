#include <algorithm>
#include <map>
#include <set>

#include "optimise/packing/cards.h"
#include "optimise/packing/search.h"

namespace gputally::packing {
namespace {

bool has(HardwareSet set, std::size_t hardware) {
  return ((set >> hardware) & 1U) != 0;
}

// GPU pods in pools that have no hardware in common, so that the pools' bounds add up.
std::map<HardwareSet, Pods> pools_of(const Fleet& fleet, const Pods& pods) {
  std::vector<HardwareSet> sets;
  for (const std::size_t pod : pods) {
    if (fleet.kind(pod).worth == 0) continue;
    HardwareSet joined = fleet.kind(pod).hardware;
    for (const HardwareSet set : sets) {
      if ((set & joined) != 0) joined |= set;
    }
    std::erase_if(sets, [&](HardwareSet set) { return (set & joined) != 0; });
    sets.push_back(joined);
  }
  std::map<HardwareSet, Pods> pools;
  for (const std::size_t pod : pods) {
    const Kind& kind = fleet.kind(pod);
    for (const HardwareSet set : sets) {
      if (kind.worth > 0 && (set & kind.hardware) != 0) pools[set].push_back(pod);
    }
  }
  return pools;
}

std::int64_t largest_capacity(const Fleet& fleet, HardwareSet pool) {
  std::int64_t capacity = 0;
  for (const Host& host : fleet.hosts) {
    if (host.cards == 0 || !host.is_in(pool)) continue;
    capacity = std::max(capacity, fleet.hardware[host.hardware].capacity);
  }
  return capacity;
}

// The least that it takes of any card, as a part of one with `capacity`. Pods that share a real
// card therefore also fit that one.
Part least_part(const Fleet& fleet, const Kind& kind, std::int64_t capacity) {
  Part least{capacity, kCardSlices, 1};
  for (std::size_t i = 0; i < kind.parts.size(); ++i) {
    if (!has(kind.hardware, i)) continue;
    const Part& part = kind.parts[i];
    const Wide size = Wide{part.size} * capacity / fleet.hardware[i].capacity;
    least = {std::min(least.size, static_cast<std::int64_t>(size)),
             std::min(least.slices, part.slices), std::min(least.media, part.media)};
  }
  least.size = std::max<std::int64_t>(least.size, 1);
  return least;
}

// Adds the pool's shared cards to `cards`, and returns a bound on all of its cards.
Result<std::int64_t> share_pool(const Fleet& fleet, HardwareSet pool, const Pods& pods,
                                const Deadline& deadline, std::vector<Pods>& cards) {
  struct Sharers {
    Pods pods;
    std::vector<Part> parts;
  };
  const std::int64_t capacity = largest_capacity(fleet, pool);
  std::int64_t bound = 0;
  std::map<bool, Sharers> by_mode;
  for (const std::size_t pod : pods) {
    const Kind& kind = fleet.kind(pod);
    bound += kind.cards;
    if (!kind.shares) continue;
    const Part part = least_part(fleet, kind, capacity);
    by_mode[part.is_mig()].pods.push_back(pod);
    by_mode[part.is_mig()].parts.push_back(part);
  }
  for (const auto& [is_mig, sharers] : by_mode) {
    // The instances come second, and take only a moment.
    const Deadline own = !is_mig && by_mode.size() > 1 ? deadline.share(0.9) : deadline;
    SharedCards shared = TRY(share_cards(sharers.parts, capacity, own));
    bound += shared.lower_bound;
    for (Pods& card : shared.cards) {
      for (std::size_t& entry : card)
        entry = sharers.pods[entry];
      cards.push_back(std::move(card));
    }
  }
  return bound;
}

// How many of the pool's hosts it takes to offer `wanted`, taking those that offer most.
template <class Offer>
std::int64_t hosts_for(const Fleet& fleet, HardwareSet pool, std::int64_t wanted, Offer offer) {
  std::vector<std::int64_t> offers;
  for (const Host& host : fleet.hosts) {
    if (host.is_in(pool)) offers.push_back(offer(host));
  }
  std::ranges::sort(offers, std::greater{});
  std::int64_t hosts = 0;
  for (; wanted > 0 && hosts < std::ssize(offers); ++hosts)
    wanted -= offers[hosts];
  return hosts;
}

// By a resource's total, and by its count in lots: a host of 8 cards has only two lots of 3.
template <class Amount>
std::int64_t hosts_by_resource(const Fleet& fleet, HardwareSet pool, const Pods& pods,
                               Amount Kind::* asked, Amount Host::* offered) {
  constexpr std::size_t kLotsTried = 32;
  std::map<std::int64_t, std::int64_t, std::greater<>> by_amount;
  for (const std::size_t pod : pods)
    ++by_amount[fleet.kind(pod).*asked];
  const std::vector<std::pair<std::int64_t, std::int64_t>> counts(by_amount.begin(),
                                                                  by_amount.end());
  std::set<std::int64_t> lots{1};
  for (const auto& [amount, count] : counts) {
    if (amount > 0 && lots.size() < kLotsTried) lots.insert(amount);
  }
  std::int64_t bound = 0;
  for (const std::int64_t lot : lots) {
    std::int64_t wanted = 0;
    for (const auto& [amount, count] : counts)
      wanted += amount / lot * count;
    const auto offer = [&](const Host& host) { return host.*offered / lot; };
    bound = std::max(bound, hosts_for(fleet, pool, wanted, offer));
  }
  return bound;
}

std::int64_t hosts_bound(const Fleet& fleet, HardwareSet pool, const Pods& pods,
                         std::int64_t cards) {
  if (pods.empty() || fleet.hosts.size() == 1) return pods.empty() ? 0 : 1;
  return std::max({hosts_for(fleet, pool, cards, [](const Host& host) { return host.cards; }),
                   hosts_by_resource(fleet, pool, pods, &Kind::cards, &Host::cards),
                   hosts_by_resource(fleet, pool, pods, &Kind::cpu, &Host::cpu),
                   hosts_by_resource(fleet, pool, pods, &Kind::memory, &Host::memory),
                   std::int64_t{1}});
}

}  // namespace

Result<Relaxation> relax(const Fleet& fleet, const Pods& pods, const Deadline& deadline) {
  Relaxation relaxation;
  Score& goal = relaxation.goal;
  goal.pods = std::ssize(pods);
  for (const std::size_t pod : pods)
    goal.worth += fleet.kind(pod).worth;

  const std::map<HardwareSet, Pods> pools = pools_of(fleet, pods);
  auto pools_left = static_cast<double>(pools.size());
  for (const auto& [pool, members] : pools) {
    const std::int64_t cards = TRY(share_pool(
        fleet, pool, members, deadline.share(1 / pools_left--), relaxation.shared_cards));
    goal.cards += cards;
    goal.nodes += hosts_bound(fleet, pool, members, cards);
  }
  goal.nodes = std::max(goal.nodes, hosts_bound(fleet, ~HardwareSet{0}, pods, goal.cards));
  return relaxation;
}

}  // namespace gputally::packing
