#include "optimise/packing/packing.h"

#include <algorithm>
#include <map>

#include "optimise/packing/mig.h"
#include "optimise/packing/search.h"

namespace gputally::packing {
namespace {

// Without nodes, the relaxation is the problem itself.
Arrangement on_the_only_host(const Fleet& fleet, const std::vector<Pods>& shared_cards) {
  Arrangement arrangement(fleet);
  for (std::size_t card = 0; card < shared_cards.size(); ++card) {
    for (const std::size_t pod : shared_cards[card])
      arrangement.put(pod, {0, card});
  }
  for (const std::size_t pod : fleet.placeable) {
    if (!fleet.kind(pod).shares) arrangement.put(pod, {});
  }
  return arrangement;
}

void choose_mig_starts(const Problem& problem, const std::string& model, const Pods& card,
                       std::vector<Placement>& by_pod) {
  std::vector<MigShape> shapes;
  for (const std::size_t pod : card) {
    shapes.push_back(*mig_shape(problem.pods[pod].mig_profile, model));
  }
  const std::vector<int> starts = mig_starts(shapes);
  for (std::size_t i = 0; i < card.size(); ++i)
    by_pod[card[i]].mig_start = starts[i];
}

// Numbers the host's cards from `first`, and returns how much of them its pods take.
double describe_host(const Problem& problem, const Arrangement& arrangement, std::size_t host,
                     int first, std::vector<Placement>& by_pod) {
  const Fleet& fleet = arrangement.fleet();
  const Hardware& hardware = fleet.hardware[fleet.hosts[host].hardware];
  Pods pods = arrangement.use(host).pods;
  std::ranges::sort(pods);

  int next = first;
  std::map<std::size_t, Pods> shared;
  for (const std::size_t pod : pods) {
    by_pod[pod].pod = pod;
    if (!problem.nodes.empty()) by_pod[pod].node = host;
    for (int i = 0; i < fleet.kind(pod).cards; ++i)
      by_pod[pod].cards.push_back(next++);
    if (fleet.kind(pod).shares) shared[arrangement.spot(pod)->card].push_back(pod);
  }
  double taken = next - first;
  for (const auto& [card, sharers] : shared) {
    const Part& used = arrangement.use(host).shared[card];
    taken += static_cast<double>(used.size) / static_cast<double>(hardware.capacity);
    for (const std::size_t pod : sharers)
      by_pod[pod].cards.push_back(next);
    if (used.is_mig()) choose_mig_starts(problem, hardware.model, sharers, by_pod);
    ++next;
  }
  return taken;
}

Packing describe(const Problem& problem, const Arrangement& arrangement) {
  Packing packing{.cards = arrangement.score().cards};
  std::vector<Placement> by_pod(problem.pods.size());
  int first_card = 0;
  for (std::size_t host = 0; host < arrangement.fleet().hosts.size(); ++host) {
    packing.allocated_cards += describe_host(problem, arrangement, host, first_card, by_pod);
    first_card += arrangement.fleet().hosts[host].cards;
  }
  std::vector<bool> placeable(by_pod.size());
  for (const std::size_t pod : arrangement.fleet().placeable)
    placeable[pod] = true;
  for (std::size_t pod = 0; pod < by_pod.size(); ++pod) {
    if (!placeable[pod]) packing.misfits.push_back(pod);
    if (arrangement.spot(pod)) {
      packing.placements.push_back(std::move(by_pod[pod]));
    } else {
      packing.unplaced.push_back(pod);
    }
  }
  return packing;
}

Result<Packing> pack_cards(const Problem& problem, const Fleet& fleet, const Deadline& deadline) {
  const Relaxation relaxation = TRY(relax(fleet, fleet.placeable, deadline));
  Arrangement best = on_the_only_host(fleet, relaxation.shared_cards);
  const bool optimal = best.score() == relaxation.goal || exhaust(best, relaxation.goal, deadline);

  Packing packing = describe(problem, best);
  packing.optimal = optimal;
  packing.lower_bound = optimal ? packing.cards : relaxation.goal.cards;
  return packing;
}

Result<Packing> pack_nodes(const Problem& problem, const Fleet& fleet, const Deadline& deadline) {
  const Relaxation relaxation = TRY(relax(fleet, fleet.placeable, deadline.share(0.4)));
  Arrangement best = construct(fleet, relaxation, deadline.share(0.6));
  improve(best, relaxation.goal, deadline.share(0.8));
  const bool optimal = best.score() == relaxation.goal || exhaust(best, relaxation.goal, deadline);

  // The bounds are about the pods that were placed.
  Pods placed = fleet.placeable;
  const bool all = std::erase_if(placed, [&](std::size_t pod) { return !best.spot(pod); }) == 0;
  const Score bounds = all ? relaxation.goal : TRY(relax(fleet, placed, deadline)).goal;

  Packing packing = describe(problem, best);
  packing.optimal = optimal;
  packing.nodes = best.score().nodes;
  packing.nodes_lower_bound = optimal ? packing.nodes : bounds.nodes;
  packing.lower_bound = bounds.cards;
  return packing;
}

}  // namespace

Result<Packing> pack(const Problem& problem) {
  const Deadline deadline(problem.time_limit);
  const Fleet fleet = TRY(fleet_of(problem));
  return problem.nodes.empty() ? pack_cards(problem, fleet, deadline)
                               : pack_nodes(problem, fleet, deadline);
}

}  // namespace gputally::packing
