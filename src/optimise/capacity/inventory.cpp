#include "optimise/capacity/inventory.h"

#include <algorithm>
#include <map>

namespace gputally::capacity {
namespace {

using CardName = std::pair<std::string_view, int>;

// From the price as it was written: a quote's rate depends on the length of the month.
std::optional<Money> monthly_price_of(const waste::Place& place) {
  if (place.quote->price == nullptr) return std::nullopt;
  const config::Amount& amount = place.quote->price->written.amount;
  using Term = config::Amount::Term;
  const __int128 hours = amount.term == Term::hour ? kMonth / kHour : 1;
  const __int128 months = amount.term == Term::purchase ? amount.months : 1;
  const int cards = amount.unit == config::Amount::Unit::node ? place.line->node->cards : 1;
  return Money{amount.money.nanos * hours / (months * std::max(cards, 1))};
}

}  // namespace

void take_inventory(const waste::PoolLog& log, Pool& pool) {
  std::map<std::string_view, std::map<CardName, bool>> is_free;
  for (const waste::Place& place : log.at_end) {
    const records::Line& line = *place.line;
    const CardName card{line.card->uuid, line.card->ordinal};
    bool& free = is_free[line.node->name].try_emplace(card, true).first->second;
    free = free && line.kind == records::Kind::free;
    // Cards that are discounted say little about the price of one more.
    pool.monthly_price = std::max(pool.monthly_price, monthly_price_of(place));
  }
  for (const auto& [node, cards] : is_free) {
    const auto free = static_cast<int>(
        std::ranges::count_if(cards, [](const auto& card) { return card.second; }));
    pool.cards += static_cast<int>(cards.size());
    pool.fragmentation.free += free;
    if (free < std::ssize(cards)) pool.fragmentation.on_used_nodes += free;
    pool.fragmentation.largest_block = std::max(pool.fragmentation.largest_block, free);
  }
}

}  // namespace gputally::capacity
