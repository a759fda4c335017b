#include "optimise/waste/fleet_plan.h"

#include <fmt/core.h>

#include "optimise/packing/packing.h"

namespace gputally::waste {
namespace {

constexpr int kHoursInMonth = 730;
// Less free time than this is the gaps between pods.
constexpr double kNotablyFree = 0.02;

// Cards that have to stay together on one node.
struct Item {
  int cards = 1;
  Use use = Use::kept;
};

struct NodeNow {
  NodePlan plan;
  const billing::Quote* quote = nullptr;
  // It stays: an exempt workload is on it, or pods that need its MIG or time-slicing set-up.
  bool pinned = false;

  [[nodiscard]] std::int64_t kept() const { return std::ranges::count(plan.before, Use::kept); }
  [[nodiscard]] bool saves_cash() const {
    if (quote->price == nullptr) return true;
    const config::Price& price = quote->price->written;
    return !price.committed && price.amount.term != config::Amount::Term::purchase;
  }
  [[nodiscard]] std::optional<Money> monthly_cash() const {
    if (quote->price == nullptr) return std::nullopt;
    if (!saves_cash()) return Money{};
    const config::Amount& amount = quote->price->written.amount;
    const std::int64_t units =
        amount.unit == config::Amount::Unit::gpu ? std::ssize(plan.before) : 1;
    return Money{amount.money.nanos * units *
                 (amount.term == config::Amount::Term::hour ? kHoursInMonth : 1)};
  }
};

class PoolPlanner {
 public:
  PoolPlanner(const PoolName& name, const PoolLog& pool, const Plan& plan)
      : name_(name), pool_(pool) {
    for (const Move& move : plan.moves) {
      if (*move.members.front()->pool != name) continue;
      moves_.push_back(&move);
      freed_by_moves_ += move.freed();
      kept_ += move.cards_after();
      items_.insert(items_.end(), move.pods, {move.cards_per_pod, Use::changed});
      for (const Subject* member : move.members) {
        moved_.insert(member->log);
      }
    }
    survey(plan.exempt);
    find_need();
  }

  [[nodiscard]] std::int64_t present() const { return present_; }
  [[nodiscard]] std::int64_t peak() const { return peak_before_; }
  // Cards that no move frees and no peak needs.
  [[nodiscard]] std::int64_t spare() const {
    return std::max<std::int64_t>(0, present_ - needed_ - freed_by_moves_);
  }
  [[nodiscard]] std::int64_t freed() const { return spare() + freed_by_moves_; }

  Result<std::vector<NodeNow>> repack(Duration time_limit) {
    std::vector<NodeNow*> movable;
    packing::Problem problem{.time_limit = time_limit};
    std::ranges::stable_sort(items_, std::greater{}, &Item::cards);
    for (NodeNow& node : nodes_) {
      if (node.pinned) {
        fill_pinned(node.plan);
        continue;
      }
      movable.push_back(&node);
      problem.nodes.push_back(
          {.name = node.plan.name, .cards = static_cast<int>(node.plan.before.size())});
    }
    for (const Item& item : items_) {
      problem.pods.push_back({.cards = item.cards});
    }
    if (movable.empty()) return nodes_;
    const packing::Packing packed = TRY(packing::pack(problem));
    if (!packed.unplaced.empty()) {
      for (NodeNow& node : nodes_) {
        node.plan.after = node.plan.before;
      }
      return nodes_;
    }
    std::vector<std::vector<Use>> contents(movable.size());
    for (const packing::Placement& placement : packed.placements) {
      const Item& item = items_[placement.pod];
      contents[*placement.node].insert(contents[*placement.node].end(), item.cards, item.use);
    }
    hand_out(movable, std::move(contents));
    return nodes_;
  }

 private:
  // A node that stays anyway keeps what it has, and takes the largest items that fit beside that.
  void fill_pinned(NodePlan& node) {
    node.after.assign(std::ranges::count(node.before, Use::kept), Use::kept);
    for (auto item = items_.begin(); item != items_.end();) {
      const bool fits = node.after.size() + item->cards <= node.before.size();
      if (fits) node.after.insert(node.after.end(), item->cards, item->use);
      item = fits ? items_.erase(item) : item + 1;
    }
    node.after.resize(node.before.size(), Use::free);
  }

  // Lists the nodes, and as items the pods and shared cards that no move touches.
  void survey(const std::set<const WorkloadLog*>& exempt) {
    using CardName = std::tuple<std::size_t, std::string_view, std::string_view, int>;
    std::map<std::string_view, std::map<CardName, std::vector<const Place*>>> by_node;
    std::set<std::string_view> pinned;
    for (const Place& place : pool_.at_end) {
      const bool on_divided_card = place.holder != nullptr && !place.whole_card;
      if (on_divided_card || exempt.contains(place.holder)) pinned.insert(place.line->node->name);
      const records::Card& card = *place.line->card;
      by_node[place.line->node->name][{card.index.size(), card.index, card.uuid, card.ordinal}]
          .push_back(&place);
    }
    for (const auto& [node_name, cards] : by_node) {
      NodeNow& node =
          nodes_.emplace_back(NodePlan{name_.first, std::string(node_name), name_.second});
      node.pinned = pinned.contains(node_name);
      std::map<std::pair<std::string_view, std::string_view>, int> by_pod;
      for (const auto& [card, places] : cards) {
        const Place& first = *places.front();
        node.quote = first.quote;
        node.plan.before.push_back(use_of(places));
        if (node.plan.before.back() != Use::kept) continue;
        ++kept_;
        if (node.pinned) continue;
        if (first.whole_card && first.holder != nullptr) {
          ++by_pod[{first.line->pod->name_space, first.line->pod->name}];
        } else {
          items_.emplace_back();
        }
      }
      for (const auto& [pod, count] : by_pod) {
        items_.push_back({count});
      }
      present_ += std::ssize(cards);
    }
  }

  [[nodiscard]] Use use_of(const std::vector<const Place*>& places) const {
    if (moved_.contains(places.front()->holder)) return Use::wasted;
    const auto is_free = [](const Place* place) {
      return place->line->kind == records::Kind::free;
    };
    return std::ranges::all_of(places, is_free) ? Use::free : Use::kept;
  }

  // Replays the window's occupancy with each move in place of its members.
  void find_need() {
    const MinuteRange range = pool_.occupied.range();
    std::vector<std::int64_t> after;
    for (Minute minute = range.first; minute < range.end; ++minute) {
      after.push_back(std::llround(pool_.occupied[minute]));
      peak_before_ = std::max(peak_before_, after.back());
    }
    std::vector<int> held(after.size());
    for (const Move* move : moves_) {
      std::ranges::fill(held, 0);
      for (const Subject* member : move->members) {
        for (const auto& [minutes, cards] : member->log->whole_cards) {
          for (Minute minute = std::max(minutes.first, range.first);
               minute < std::min(minutes.end, range.end); ++minute) {
            held[minute - range.first] += cards;
          }
        }
      }
      for (std::size_t i = 0; i < after.size(); ++i) {
        after[i] -= std::max(0, held[i] - move->cards_after());
      }
    }
    const std::int64_t peak_after = after.empty() ? 0 : std::ranges::max(after);
    // A pool that had more cards at its peak than it has now grows by itself when it needs to.
    const std::int64_t at_peak = peak_after - std::max<std::int64_t>(0, peak_before_ - present_);
    needed_ = std::max(kept_, at_peak);
    items_.insert(items_.end(), needed_ - kept_, {1, Use::reserve});
  }

  // Nodes of one size are alike to the packer. Those that save no cash, and then those with the
  // most to keep, get the fullest contents, so that the others are the ones freed.
  static void hand_out(const std::vector<NodeNow*>& movable,
                       std::vector<std::vector<Use>> contents) {
    std::map<std::size_t, std::pair<std::vector<NodeNow*>, std::vector<std::vector<Use>>>> by_size;
    for (std::size_t i = 0; i < movable.size(); ++i) {
      auto& [nodes, packed] = by_size[movable[i]->plan.before.size()];
      nodes.push_back(movable[i]);
      packed.push_back(std::move(contents[i]));
    }
    for (auto& [size, alike] : by_size) {
      auto& [nodes, packed] = alike;
      std::ranges::stable_sort(nodes, std::greater{}, [](const NodeNow* node) {
        return std::pair(!node->saves_cash(), node->kept());
      });
      std::ranges::stable_sort(packed, std::greater{}, [](const std::vector<Use>& uses) {
        return std::pair(std::ranges::count(uses, Use::kept), uses.size());
      });
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        NodePlan& plan = nodes[i]->plan;
        plan.freed = packed[i].empty() && !plan.name.empty();
        plan.after = std::move(packed[i]);
        std::ranges::sort(plan.after);
        plan.after.resize(size, Use::free);
      }
    }
  }

  const PoolName& name_;
  const PoolLog& pool_;
  std::vector<const Move*> moves_;
  std::set<const WorkloadLog*> moved_;
  std::vector<NodeNow> nodes_;
  std::vector<Item> items_;
  std::int64_t present_ = 0;
  std::int64_t freed_by_moves_ = 0;
  std::int64_t peak_before_ = 0;
  std::int64_t kept_ = 0;  // Occupied at the end of the window, once the moves are made.
  std::int64_t needed_ = 0;
};

void add_free_finding(const PoolName& name, const Observations& seen, const PoolPlanner& planner,
                      Plan& plan) {
  const PoolLog& pool = seen.pools.at(name);
  const Duration observed = plan.scope.window.length() - total_length(plan.scope.uncovered);
  const double hours = pool.free.gpu_hours();
  if (planner.spare() == 0 &&
      hours <= kNotablyFree * in_hours(observed) * static_cast<double>(planner.present()))
    return;
  Finding finding{.kind = Kind::free,
                  .workload = {.cluster = name.first},
                  .model = name.second,
                  .confidence = plan.confidence_after(observed),
                  .gpu_hours = hours,
                  .cost = pool.free.rounded(plan.scope.currency),
                  .gpus_freed = planner.spare()};
  finding.summary = fmt::format("{:.0f} GPU-hours held by nobody", hours);
  finding.evidence.push_back(
      fmt::format("There are {} now, and at the peak {} were held or in use.",
                  counted(planner.present(), "card"), planner.peak()));
  finding.action =
      planner.spare() > 0
          ? fmt::format("Remove {}, or give them work.", counted(planner.spare(), "card"))
          : "Fill the troughs with batch work, or let the node pool shrink in them.";
  finding.risk = Level::low;
  finding.risk_note = "GPU nodes that are given up can be hard to get back.";
  if (const auto waiting = seen.waiting_hours.find(name.first);
      waiting != seen.waiting_hours.end()) {
    finding.evidence.push_back(
        fmt::format("Requests for {:.0f} GPU-hours waited unscheduled in this cluster: see whether "
                    "they could have run here.",
                    waiting->second));
    finding.risk = Level::medium;
  }
  plan.findings.push_back(std::move(finding));
}

}  // namespace

Result<void> plan_pool(const PoolName& name, const Observations& seen, Duration time_limit,
                       Plan& plan, Report& report) {
  const PoolLog& pool = seen.pools.at(name);
  PoolPlanner planner(name, pool, plan);
  add_free_finding(name, seen, planner, plan);
  if (planner.present() == 0) return {};
  report.gpus += planner.present();

  Total& total = report.total;
  if (planner.freed() > 0 && total.kilowatt_hours_saved_per_month) {
    const double watts = pool.idle_watt_minutes / pool.idle_minutes;
    *total.kilowatt_hours_saved_per_month +=
        static_cast<double>(planner.freed()) * watts * kHoursInMonth / 1000;
    if (pool.idle_minutes == 0) total.kilowatt_hours_saved_per_month.reset();
  }
  for (NodeNow& node : TRY(planner.repack(time_limit))) {
    if (node.plan.freed) {
      ++total.nodes_freed;
      total.nodes_without_cash += node.saves_cash() ? 0 : 1;
      const std::optional<Money> cash = node.monthly_cash();
      if (!cash) total.cash_saved_per_month.reset();
      if (total.cash_saved_per_month) total.cash_saved_per_month->nanos += cash->nanos;
    }
    report.nodes.push_back(std::move(node.plan));
  }
  return {};
}

}  // namespace gputally::waste
