#include <algorithm>
#include <bit>
#include <queue>
#include <span>

#include "optimise/packing/search.h"

namespace gputally::packing {
namespace {

// What goes to a host in one piece: a pod of whole cards, or a shared card with its pods.
struct Load {
  Kind total;
  Pods pods;

  [[nodiscard]] auto request() const {
    return std::tie(total.cards, total.hardware, total.cpu, total.memory);
  }
};

using Hosts = std::span<const std::size_t>;

bool fit_one_card(const Fleet& fleet, const Pods& pods, std::size_t hardware) {
  Part used;
  for (const std::size_t pod : pods) {
    const Part& part = fleet.kind(pod).parts[hardware];
    if (!used.has_room_for(part, fleet.hardware[hardware].capacity)) return false;
    used = used + part;
  }
  return true;
}

Load shared_load(const Fleet& fleet, const Pods& pods) {
  Load load{.total = {.cards = 1, .shares = true, .hardware = ~HardwareSet{0}}, .pods = pods};
  for (const std::size_t pod : pods) {
    const Kind& kind = fleet.kind(pod);
    load.total.cpu += kind.cpu;
    load.total.memory += kind.memory;
    load.total.worth += kind.worth;
    load.total.hardware &= kind.hardware;
  }
  for (std::size_t i = 0; i < fleet.hardware.size(); ++i) {
    if (!fit_one_card(fleet, pods, i)) load.total.hardware &= ~(HardwareSet{1} << i);
  }
  return load;
}

// Where there are more loads than cards, the emptiest are left out.
std::vector<Load> loads_of(const Fleet& fleet, const std::vector<Pods>& shared_cards) {
  std::vector<Load> loads;
  for (const std::size_t pod : fleet.placeable) {
    if (fleet.kind(pod).cards > 0) loads.push_back({fleet.kind(pod), {pod}});
  }
  for (const Pods& card : shared_cards)
    loads.push_back(shared_load(fleet, card));
  std::ranges::stable_sort(loads, std::greater{}, [](auto& load) { return load.total.worth; });

  std::int64_t cards = 0;
  for (const Host& host : fleet.hosts)
    cards += host.cards;
  std::vector<Load> kept;
  for (Load& load : loads) {
    if (load.total.shares && cards <= 0) break;
    cards -= load.total.cards;
    kept.push_back(std::move(load));
  }
  return kept;
}

class Builder {
 public:
  Builder(const Fleet& fleet, std::vector<Load> loads) : fleet_(&fleet), loads_(std::move(loads)) {
    for (const Load& load : loads_) {
      total_cpu_ += static_cast<double>(load.total.cpu);
      total_memory_ += static_cast<double>(load.total.memory);
    }
    // The hardest to place go first.
    std::ranges::stable_sort(loads_, std::greater{}, [&](const Load& load) {
      const double weight = static_cast<double>(load.total.cpu) / total_cpu_ +
                            static_cast<double>(load.total.memory) / total_memory_;
      return std::tuple(load.total.cards, -std::popcount(load.total.hardware), weight,
                        load.request());
    });
  }

  // Fills one host after another, which is best while cards are all that runs out.
  [[nodiscard]] Arrangement first_fit(Hosts hosts) const {
    Arrangement arrangement(*fleet_);
    const auto is_full = [&](std::size_t host) {
      return arrangement.use(host).cards == fleet_->hosts[host].cards;
    };
    for (const std::span<const Load> run : runs()) {
      hosts = Hosts(std::ranges::find_if_not(hosts, is_full), hosts.end());
      fill_in_order(arrangement, run, hosts);
    }
    place_the_rest(arrangement);
    return arrangement;
  }

  // Gives heavy loads to the hosts with most to spare, so that no card is left without CPU.
  [[nodiscard]] Arrangement balanced(Hosts hosts, const Deadline& deadline) const {
    Arrangement arrangement(*fleet_);
    for (const std::span<const Load> run : runs()) {
      if (deadline.passed()) return arrangement;
      if (run.front().total.cards > 1) {
        fill_in_order(arrangement, run, hosts);
      } else {
        spread(arrangement, run, hosts);
      }
    }
    place_the_rest(arrangement);
    return arrangement;
  }

 private:
  // Loads that ask for the same: a host that refuses one refuses the rest.
  [[nodiscard]] std::vector<std::span<const Load>> runs() const {
    std::vector<std::span<const Load>> runs;
    for (auto first = loads_.begin(); first != loads_.end();) {
      const auto differs = [&](const Load& load) { return load.request() != first->request(); };
      const auto end = std::find_if(first, loads_.end(), differs);
      runs.emplace_back(first, end);
      first = end;
    }
    return runs;
  }

  static void put(Arrangement& arrangement, const Load& load, std::size_t host) {
    const Spot spot = arrangement.new_card(host);
    for (const std::size_t pod : load.pods)
      arrangement.put(pod, spot);
  }

  static void fill_in_order(Arrangement& arrangement, std::span<const Load> run, Hosts hosts) {
    const Kind& total = run.front().total;
    for (const std::size_t host : hosts) {
      for (; !run.empty() && arrangement.admits(host, total, total.cards); run = run.subspan(1)) {
        put(arrangement, run.front(), host);
      }
      if (run.empty()) return;
    }
  }

  void spread(Arrangement& arrangement, std::span<const Load> run, Hosts hosts) const {
    std::priority_queue<std::pair<double, std::size_t>> richest;
    const auto offer = [&](std::size_t index) {
      if (!arrangement.admits(index, run.front().total, 1)) return;
      const Host& host = fleet_->hosts[index];
      const Use& use = arrangement.use(index);
      const double spare = std::min(static_cast<double>(host.cpu - use.cpu) / total_cpu_,
                                    static_cast<double>(host.memory - use.memory) / total_memory_);
      richest.emplace(spare / (host.cards - use.cards), index);
    };
    std::ranges::for_each(hosts, offer);
    for (const Load& load : run) {
      if (richest.empty()) return;
      const std::size_t host = richest.top().second;
      richest.pop();
      put(arrangement, load, host);
      offer(host);
    }
  }

  // The pods of loads that found no host, one by one, and then those without a GPU.
  void place_the_rest(Arrangement& arrangement) const {
    std::vector<std::size_t> hosts = fleet_->largest_first;
    std::ranges::stable_partition(hosts, [&](auto i) { return !arrangement.use(i).pods.empty(); });
    std::vector<std::size_t> refusals(fleet_->kinds.size());
    for (const std::size_t pod : fleet_->placeable) {
      std::size_t& next = refusals[fleet_->kind_of[pod]];
      while (!arrangement.spot(pod) && next < hosts.size()) {
        if (const auto spot = arrangement.best_spot(fleet_->kind(pod), hosts[next])) {
          arrangement.put(pod, *spot);
        } else {
          ++next;
        }
      }
    }
  }

  const Fleet* fleet_;
  std::vector<Load> loads_;
  double total_cpu_ = 1;  // Never zero, since they divide.
  double total_memory_ = 1;
};

}  // namespace

Arrangement construct(const Fleet& fleet, const Relaxation& relaxation, const Deadline& deadline) {
  const Builder builder(fleet, loads_of(fleet, relaxation.shared_cards));
  Arrangement best = builder.first_fit(fleet.largest_first);

  // Bisects for the fewest hosts over which everything can be spread, starting with all of them.
  std::vector<std::size_t> hosts = fleet.largest_first;
  std::ranges::stable_partition(hosts, [&](auto i) { return !best.use(i).pods.empty(); });
  std::int64_t low = relaxation.goal.nodes;
  std::int64_t high = std::ssize(hosts);
  std::int64_t count = high;
  while (low <= high && best.score() != relaxation.goal && !deadline.passed()) {
    Arrangement tried = builder.balanced(Hosts(hosts).first(count), deadline);
    const Score score = tried.score();
    if (score.beats(best.score())) best = std::move(tried);
    if (score.pods == relaxation.goal.pods && score.nodes <= count) {
      high = count - 1;
    } else {
      low = count + 1;
    }
    count = (low + high) / 2;
  }
  return best;
}

}  // namespace gputally::packing
