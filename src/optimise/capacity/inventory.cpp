#include "optimise/capacity/inventory.h"

#include <algorithm>
#include <map>

namespace gputally::capacity {
namespace {

using CardName = std::pair<std::string_view, int>;

std::optional<Money> monthly_price_of(const billing::Quote& quote) {
  const records::TotalGpuTime month = records::TotalGpuTime{records::kGpuHour} * (kMonth / kHour);
  const Result<billing::Fine> cost = billing::cost_of(month, quote.time);
  if (quote.price == nullptr || !cost) return std::nullopt;
  return Money{*cost / billing::kFinePerNano};
}

}  // namespace

void take_inventory(const waste::PoolLog& log, Pool& pool) {
  std::map<std::string_view, std::map<CardName, bool>> is_free;
  for (const waste::Place& place : log.at_end) {
    const records::Line& line = *place.line;
    const CardName card{line.card->uuid, line.card->ordinal};
    bool& free = is_free[line.node->name].try_emplace(card, true).first->second;
    free = free && line.kind == records::Kind::free;
    // Cards that are paid off or discounted say little about the price of one more.
    pool.monthly_price = std::max(pool.monthly_price, monthly_price_of(*place.quote));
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
