#include "account/chargeback/spread.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>

namespace gputally::chargeback {
namespace {

struct Pool {
  std::vector<Entry*> held;
  std::vector<Entry*> platform;
  bool priced = true;
};

std::map<std::string, Pool> pools_in(Sheet& sheet) {
  std::map<std::string, Pool> pools;
  for (Entry& entry : sheet.entries) {
    if (entry.booking == Booking::unmatched) continue;
    Pool& pool = pools[sheet.value(entry, "pool")];
    (entry.is_held() ? pool.held : pool.platform).push_back(&entry);
    pool.priced = pool.priced && entry.cost.has_value();
  }
  return pools;
}

// Hours stand in where the cards cost nothing.
std::vector<billing::Claim> claims_of(const std::vector<Entry*>& holders) {
  const bool any_cost =
      std::ranges::any_of(holders, [](auto* one) { return *one->cost > Money{}; });
  std::vector<billing::Claim> claims;
  claims.reserve(holders.size());
  for (const Entry* holder : holders) {
    claims.push_back({holder, any_cost ? std::max(*holder->cost, Money{}).nanos : holder->time});
  }
  return claims;
}

void move_to_holders(const Pool& pool, const Currency& currency) {
  Money amount;
  for (Entry* line : pool.platform) {
    amount.nanos += line->cost->nanos;
    line->spread = {-line->cost->nanos};
  }
  const std::vector<Money> shares = billing::divide_among(amount, claims_of(pool.held), currency);
  for (std::size_t i = 0; i < shares.size(); ++i) {
    pool.held[i]->spread = shares[i];
  }
}

// For a team that held nothing in its own pool.
Entry absent_holder(const Sheet& sheet, const config::DedicatedPool& dedicated, bool has_rules) {
  Entry entry = sheet.blank(dedicated.pool);
  entry.kind = records::Kind::held;
  entry.key[sheet.place_of("team")] = dedicated.team;
  if (!has_rules) entry.key[sheet.place_of("namespace")] = dedicated.team;
  return entry;
}

}  // namespace

void spread(Sheet& sheet, const billing::Tariff& tariff, std::vector<std::string>& warnings) {
  std::map<std::string, Pool> pools = pools_in(sheet);
  std::deque<Entry> added;
  for (const config::DedicatedPool& dedicated : tariff.pools.dedicated) {
    const auto found = pools.find(dedicated.pool);
    if (found == pools.end()) {
      warnings.push_back(fmt::format(
          "{}: no node has the label {}={} in this window, so its dedication had no effect.",
          dedicated.place, tariff.pools.label, dedicated.pool));
      continue;
    }
    Pool& pool = found->second;
    std::erase_if(pool.held, [&](const Entry* entry) {
      return sheet.value(*entry, "team") != dedicated.team;
    });
    if (!pool.held.empty() || pool.platform.empty() || !pool.priced) continue;
    pool.held.push_back(
        &added.emplace_back(absent_holder(sheet, dedicated, !tariff.teams.empty())));
  }
  for (const auto& [name, pool] : pools) {
    if (pool.held.empty() || pool.platform.empty()) continue;
    if (pool.priced) {
      move_to_holders(pool, tariff.currency);
      continue;
    }
    warnings.push_back(fmt::format(
        "Nothing was spread{}, as some of the costs are unknown. Give every card a price.",
        name.empty() ? "" : " in pool " + name));
  }
  std::ranges::move(added, std::back_inserter(sheet.entries));
}

}  // namespace gputally::chargeback
