#include <algorithm>
#include <random>

#include "optimise/packing/search.h"

namespace gputally::packing {
namespace {

double ratio(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// One step takes pods off a few hosts, and puts them and some unplaced pods back in another order.
class Refiller {
 public:
  explicit Refiller(Arrangement& arrangement)
      : arrangement_(&arrangement), fleet_(&arrangement.fleet()) {
    for (const std::size_t pod : fleet_->placeable) {
      if (!arrangement.spot(pod)) unplaced_.push_back(pod);
    }
  }

  void step() {
    choose_hosts();
    const Score before = arrangement_->score();
    const double concentration_before = concentration();
    lift();
    refill();
    const Score& after = arrangement_->score();
    const bool keep =
        after == before ? concentration() >= concentration_before - 1e-9 : after.beats(before);
    if (!keep) undo();
    for (const Lifted& lifted : lifted_) {
      if (!arrangement_->spot(lifted.pod)) unplaced_.push_back(lifted.pod);
    }
  }

 private:
  struct Lifted {
    std::size_t pod = 0;
    std::optional<Spot> from;
    double priority = 0;
  };

  std::size_t below(std::size_t count) { return random_() % count; }

  [[nodiscard]] double fullness(std::size_t index) const {
    const Host& host = fleet_->hosts[index];
    const Use& use = arrangement_->use(index);
    return 2 * ratio(use.cards, host.cards) + ratio(use.cpu, host.cpu) +
           ratio(use.memory, host.memory);
  }

  // Squares reward uneven filling, which leads towards an empty card or host.
  [[nodiscard]] double concentration() const {
    double total = 0;
    for (const std::size_t host : hosts_) {
      total += fullness(host) * fullness(host);
      const std::int64_t capacity = fleet_->hardware[fleet_->hosts[host].hardware].capacity;
      for (const Part& card : arrangement_->use(host).shared) {
        total += ratio(card.size, capacity) * ratio(card.size, capacity);
      }
    }
    return total;
  }

  // Mostly a host in use, however few those are.
  std::size_t any_host() {
    const auto& spot = arrangement_->spot(fleet_->placeable[below(fleet_->placeable.size())]);
    return spot && below(4) != 0 ? spot->host : below(fleet_->hosts.size());
  }

  // The first is the emptiest of several in use, and the one to clear.
  void choose_hosts() {
    hosts_.assign(1, any_host());
    for (std::size_t tries = below(8); tries > 0; --tries) {
      const std::size_t other = any_host();
      if (fullness(other) > 0 && fullness(other) < fullness(hosts_[0])) hosts_[0] = other;
    }
    for (std::size_t more = 1 + below(3); more > 0; --more) {
      const std::size_t host = any_host();
      if (std::ranges::count(hosts_, host) == 0) hosts_.push_back(host);
    }
  }

  void lift() {
    lifted_.clear();
    const std::size_t one_in = 1 + below(4);
    const bool clears_first = below(2) == 0;
    for (const std::size_t host : hosts_) {
      for (const std::size_t pod : arrangement_->use(host).pods) {
        if ((clears_first && host == hosts_[0]) || below(one_in) == 0) {
          lifted_.push_back({pod, arrangement_->spot(pod)});
        }
      }
    }
    for (const Lifted& lifted : lifted_)
      arrangement_->take(lifted.pod);
    for (std::size_t more = 1 + below(3); more > 0 && !unplaced_.empty(); --more) {
      std::swap(unplaced_[below(unplaced_.size())], unplaced_.back());
      lifted_.push_back({unplaced_.back()});
      unplaced_.pop_back();
    }
  }

  // Roughly the largest first, by a measure that changes from step to step.
  void order_lifted() {
    const Host& scale = fleet_->hosts[hosts_.back()];
    const auto cpu_weight = static_cast<double>(below(3) * scale.cards);
    const auto memory_weight = static_cast<double>(below(3) * scale.cards);
    const std::size_t noise = 1 + below(200);
    for (Lifted& lifted : lifted_) {
      const Kind& kind = fleet_->kind(lifted.pod);
      const double size = ratio(kind.worth, kCardUnits) + cpu_weight * ratio(kind.cpu, scale.cpu) +
                          memory_weight * ratio(kind.memory, scale.memory);
      lifted.priority = size * static_cast<double>(100 + below(noise));
    }
    std::ranges::sort(lifted_, std::greater{},
                      [](const Lifted& lifted) { return std::pair(lifted.priority, lifted.pod); });
  }

  // Joining the fullest card comes first, then a host in use, then the one that was chosen last.
  void refill() {
    order_lifted();
    for (const Lifted& lifted : lifted_) {
      const Kind& kind = fleet_->kind(lifted.pod);
      std::optional<Spot> best;
      std::pair<std::int64_t, bool> best_merit;
      for (const std::size_t host : hosts_) {
        const std::optional<Spot> spot = arrangement_->best_spot(kind, host);
        if (!spot) continue;
        const Use& use = arrangement_->use(host);
        const bool joins = kind.shares && spot->card < use.shared.size();
        const std::pair merit(joins ? use.shared[spot->card].size : 0, !use.pods.empty());
        if (best && merit < best_merit) continue;
        best = spot;
        best_merit = merit;
      }
      if (best) arrangement_->put(lifted.pod, *best);
    }
  }

  void undo() {
    for (const Lifted& lifted : lifted_) {
      if (arrangement_->spot(lifted.pod)) arrangement_->take(lifted.pod);
    }
    for (const Lifted& lifted : lifted_) {
      if (lifted.from) arrangement_->put(lifted.pod, *lifted.from);
    }
  }

  Arrangement* arrangement_;
  const Fleet* fleet_;
  Pods unplaced_;
  std::vector<std::size_t> hosts_;
  std::vector<Lifted> lifted_;
  std::minstd_rand random_;
};

}  // namespace

void improve(Arrangement& arrangement, const Score& goal, const Deadline& deadline) {
  const std::int64_t patience = std::min<std::int64_t>(300 * goal.pods, 200'000);
  Refiller refiller(arrangement);
  std::int64_t fruitless = 0;
  while (fruitless < patience && arrangement.score() != goal && !deadline.passed()) {
    const Score before = arrangement.score();
    refiller.step();
    fruitless = arrangement.score() == before ? fruitless + 1 : 0;
  }
}

}  // namespace gputally::packing
