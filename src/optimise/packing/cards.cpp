#include "optimise/packing/cards.h"

#include <algorithm>
#include <map>
#include <random>

#include "optimise/packing/pattern_lp.h"

namespace gputally::packing {
namespace {

// With more distinct sizes, the linear program would not finish in any time worth waiting.
constexpr std::size_t kMostSizesForLp = 3000;
constexpr int kDives = 20;

std::vector<Pattern> best_fit_decreasing(const Stock& stock, const Counts& counts) {
  std::vector<Pattern> cards;
  std::map<Part, std::vector<std::size_t>, std::greater<>> by_use;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Part& part = stock.parts[index];
    for (std::int64_t copy = 0; copy < counts[index]; ++copy) {
      const auto fullest = std::find_if(
          by_use.lower_bound({stock.capacity - part.size, kCardSlices, 1}), by_use.end(),
          [&](const auto& entry) { return entry.first.has_room_for(part, stock.capacity); });
      Part used;
      std::size_t card = cards.size();
      if (fullest == by_use.end()) {
        cards.emplace_back();
      } else {
        used = fullest->first;
        card = fullest->second.back();
        fullest->second.pop_back();
        if (fullest->second.empty()) by_use.erase(fullest);
      }
      cards[card].push_back(index);
      by_use[used + part].push_back(card);
    }
  }
  return cards;
}

// Martello and Toth's bound: leave out the parts below some size, and count as a whole card each
// part that then has no room for another.
std::int64_t bound_by_size(const Stock& stock, const Counts& counts) {
  std::int64_t bound = 0;
  Wide total = 0;
  std::size_t alone = 0;  // The parts before this one count as whole cards.
  for (std::size_t smallest = 0; smallest < counts.size(); ++smallest) {
    const std::int64_t size = stock.parts[smallest].size;
    if (2 * size > stock.capacity) {
      total += Wide{stock.capacity} * counts[smallest];
      alone = smallest + 1;
    } else {
      total += Wide{size} * counts[smallest];
      for (; alone > 0 && stock.parts[alone - 1].size + size <= stock.capacity; --alone) {
        total -= Wide{stock.capacity - stock.parts[alone - 1].size} * counts[alone - 1];
      }
    }
    bound = std::max(bound, divided_up(total, stock.capacity));
  }
  return bound;
}

std::int64_t simple_bound(const Stock& stock, const Counts& counts) {
  std::int64_t slices = 0;
  std::int64_t media = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    slices += stock.parts[i].slices * counts[i];
    media += stock.parts[i].media * counts[i];
  }
  return std::max({bound_by_size(stock, counts), divided_up(slices, kCardSlices), media});
}

// Fixes cards that the linear program uses, solves it again for the rest, and so on down.
class Dive {
 public:
  // Seed 0 follows the program exactly. Others stray a little, to end somewhere else.
  Dive(const Stock& stock, Counts counts, unsigned seed)
      : stock_(&stock), left_(std::move(counts)), strays_(seed != 0), random_(seed) {}

  void run(PatternLp& lp, std::int64_t target, const Deadline& deadline,
           std::vector<Pattern>& best) {
    while (std::ssize(best) > target) {
      const std::int64_t needed = lp.solve(left_, target - std::ssize(fixed_), deadline, 0.2);
      if (std::ssize(fixed_) + needed >= std::ssize(best) || lp.amounts().empty()) return;
      if (!fix_whole_cards(lp) && !fix(lp.patterns()[likeliest(lp.amounts())])) return;

      std::vector<Pattern> cards = best_fit_decreasing(*stock_, left_);
      if (fixed_.size() + cards.size() >= best.size()) continue;
      cards.insert(cards.end(), fixed_.begin(), fixed_.end());
      best = std::move(cards);
    }
  }

 private:
  bool fix_whole_cards(const PatternLp& lp) {
    const std::size_t before = fixed_.size();
    for (std::size_t column = 0; column < lp.amounts().size(); ++column) {
      auto cards = static_cast<std::int64_t>(lp.amounts()[column] + 1e-6);
      if (strays_ && cards > 0 && random_() % 2 == 0) --cards;
      while (cards > 0 && fix(lp.patterns()[column]))
        --cards;
    }
    return fixed_.size() > before;
  }

  std::size_t likeliest(std::vector<double> amounts) {
    if (strays_) {
      for (double& amount : amounts)
        amount *= static_cast<double>(100 + random_() % 100);
    }
    return static_cast<std::size_t>(std::ranges::max_element(amounts) - amounts.begin());
  }

  // Whether any of its parts were left.
  bool fix(const Pattern& pattern) {
    Pattern card;
    for (const std::size_t part : pattern) {
      if (left_[part] == 0) continue;
      --left_[part];
      card.push_back(part);
    }
    if (card.empty()) return false;
    fixed_.push_back(std::move(card));
    return true;
  }

  const Stock* stock_;
  Counts left_;
  std::vector<Pattern> fixed_;
  bool strays_;
  std::mt19937 random_;
};

}  // namespace

Result<SharedCards> share_cards(const std::vector<Part>& parts, std::int64_t capacity,
                                const Deadline& deadline) {
  std::map<Part, std::vector<std::size_t>, std::greater<>> alike;
  for (std::size_t i = parts.size(); i-- > 0;)
    alike[parts[i]].push_back(i);
  Stock stock{.capacity = capacity};
  Counts counts;
  std::vector<std::vector<std::size_t>> waiting;
  for (auto& [part, places] : alike) {
    stock.parts.push_back(part);
    counts.push_back(std::ssize(places));
    waiting.push_back(std::move(places));
  }

  std::vector<Pattern> best = best_fit_decreasing(stock, counts);
  std::int64_t bound = simple_bound(stock, counts);
  if (std::ssize(best) > bound && counts.size() <= kMostSizesForLp && !deadline.passed()) {
    PatternLp lp = TRY(PatternLp::create(stock, best));
    bound = std::max(bound, lp.solve(counts, bound, deadline, 0.6));
    for (unsigned seed = 0; seed < kDives && !deadline.passed(); ++seed) {
      Dive(stock, counts, seed).run(lp, bound, deadline, best);
    }
  }

  for (Pattern& card : best) {
    for (std::size_t& entry : card) {
      std::vector<std::size_t>& places = waiting[entry];
      entry = places.back();
      places.pop_back();
    }
  }
  return SharedCards{std::move(best), bound};
}

}  // namespace gputally::packing
