#include <algorithm>
#include <set>

#include "optimise/packing/search.h"

namespace gputally::packing {
namespace {

constexpr std::size_t kMostPods = 24;
constexpr std::size_t kMostHosts = 64;
constexpr std::int64_t kMostSteps = 300'000;

// Branch and bound: each pod in turn goes to each spot that differs, or nowhere.
class Exhaustion {
 public:
  Exhaustion(Arrangement& best, const Score& goal, const Deadline& deadline)
      : best_(&best), fleet_(&best.fleet()), goal_(goal), deadline_(deadline), partial_(*fleet_) {}

  bool run() { return descend(0, goal_.worth); }

 private:
  // Whether it saw everything below. `worth_left` is that of the pods from `depth` on.
  bool descend(std::size_t depth, std::int64_t worth_left) {
    if (!best_case(depth, worth_left).beats(best_->score())) return true;
    if (depth == fleet_->placeable.size()) {
      *best_ = partial_;
      return true;
    }
    if (++steps_ > kMostSteps || deadline_.passed()) return false;

    const std::size_t pod = fleet_->placeable[depth];
    worth_left -= fleet_->kind(pod).worth;
    for (const Spot spot : spots_for(fleet_->kind(pod), first_host(depth))) {
      partial_.put(pod, spot);
      const bool finished = descend(depth + 1, worth_left);
      partial_.take(pod);
      if (!finished) return false;
    }
    return descend(depth + 1, worth_left);
  }

  [[nodiscard]] Score best_case(std::size_t depth, std::int64_t worth_left) const {
    Score score = partial_.score();
    score.worth += worth_left;
    score.pods += static_cast<std::int64_t>(fleet_->placeable.size() - depth);
    if (score.pods == goal_.pods) {
      score.nodes = std::max(score.nodes, goal_.nodes);
      score.cards = std::max(score.cards, goal_.cards);
    }
    return score;
  }

  // Pods of one kind can change places, so they take hosts in ascending order.
  [[nodiscard]] std::size_t first_host(std::size_t depth) const {
    const Pods& pods = fleet_->placeable;
    if (depth == 0 || fleet_->kind_of[pods[depth]] != fleet_->kind_of[pods[depth - 1]]) return 0;
    const std::optional<Spot>& previous = partial_.spot(pods[depth - 1]);
    return previous ? previous->host : fleet_->hosts.size();
  }

  [[nodiscard]] std::vector<Spot> spots_for(const Kind& kind, std::size_t first) const {
    std::vector<Spot> spots;
    std::set<Host> empty_hosts;
    for (std::size_t host = first; host < fleet_->hosts.size(); ++host) {
      if (!partial_.admits(host, kind, kind.cards)) continue;
      const Use& use = partial_.use(host);
      if (use.pods.empty() && !empty_hosts.insert(fleet_->hosts[host]).second) continue;
      for (std::size_t card = 0; kind.shares && card < use.shared.size(); ++card) {
        const bool is_first_such =
            &*std::ranges::find(use.shared, use.shared[card]) == &use.shared[card];
        if (is_first_such && partial_.can_join(kind, {host, card})) spots.push_back({host, card});
      }
      if (!kind.shares || partial_.admits(host, kind, 1)) spots.push_back(partial_.new_card(host));
    }
    return spots;
  }

  Arrangement* best_;
  const Fleet* fleet_;
  Score goal_;
  Deadline deadline_;
  Arrangement partial_;
  std::int64_t steps_ = 0;
};

}  // namespace

bool exhaust(Arrangement& best, const Score& goal, const Deadline& deadline) {
  const Fleet& fleet = best.fleet();
  if (fleet.placeable.size() > kMostPods || fleet.hosts.size() > kMostHosts) return false;
  return Exhaustion(best, goal, deadline).run();
}

}  // namespace gputally::packing
