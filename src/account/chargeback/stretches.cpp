#include "account/chargeback/stretches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "account/billing/filter.h"

namespace gputally::chargeback {
namespace {

using billing::Stretch;
using Place = std::array<std::string, 5>;

billing::Fine weight_of(double gpu_hours) {
  return std::llround(gpu_hours * 1e9);
}

void share_out(Money cost, const std::vector<Stretch*>& stretches, const Account& account) {
  const bool repriced = account.method.effective_price;
  const bool by_cost = !repriced && std::ranges::any_of(stretches, [](const Stretch* stretch) {
    return stretch->figures.cost > Money{};
  });
  std::vector<billing::Fine> weights;
  weights.reserve(stretches.size());
  for (const Stretch* stretch : stretches) {
    const billing::Figures& figures = stretch->figures;
    weights.push_back(by_cost ? figures.cost.value_or(Money{}).nanos
                              : weight_of(figures.gpu_hours));
  }
  const std::vector<Money> shares = billing::divide(cost, weights, account.bill.scope.currency);
  for (std::size_t i = 0; i < shares.size(); ++i) {
    stretches[i]->figures.cost = shares[i];
  }
}

// Null where the pool's hours kept the tariff's price.
const PoolBalance* balance_of(const std::string& pool, const Account& account) {
  if (!account.method.effective_price || !account.reconciliation) return nullptr;
  const auto is_offset = [&](const Entry& entry) {
    return entry.booking == Booking::reconciliation && entry.corrects.empty() &&
           account.sheet.value(entry, "pool") == pool;
  };
  if (std::ranges::any_of(account.sheet.entries, is_offset)) return nullptr;
  const std::vector<PoolBalance>& pools = account.reconciliation->pools;
  auto found = std::ranges::find(pools, pool, &PoolBalance::pool);
  if (found == pools.end()) found = std::ranges::find(pools, "", &PoolBalance::pool);
  return found == pools.end() ? nullptr : &*found;
}

// Busy is known of stretches as a mean and as hours, which give its weight.
billing::Figures sum_of(const std::vector<Stretch>& stretches) {
  billing::Figures sum{.cost = Money{}};
  double measured_hours = 0;
  for (const Stretch& stretch : stretches) {
    const billing::Figures& own = stretch.figures;
    sum.gpu_hours += own.gpu_hours;
    sum.estimated_gpu_hours += own.estimated_gpu_hours;
    if (!own.cost) sum.cost.reset();
    if (sum.cost) sum.cost->nanos += own.cost->nanos;
    if (own.kilowatt_hours)
      sum.kilowatt_hours = sum.kilowatt_hours.value_or(0) + *own.kilowatt_hours;
    if (!own.busy_gpu_hours) continue;
    sum.busy_gpu_hours = sum.busy_gpu_hours.value_or(0) + *own.busy_gpu_hours;
    const double busy = own.activity[records::Signal::busy].value_or(0);
    measured_hours += busy > 0 ? *own.busy_gpu_hours / busy : own.gpu_hours;
  }
  if (measured_hours > 0)
    sum.activity[records::Signal::busy] = *sum.busy_gpu_hours / measured_hours;
  return sum;
}

}  // namespace

void match_stretches(std::vector<Stretch>& stretches, const Account& account) {
  const Sheet& sheet = account.sheet;
  std::map<Place, Entry> charged;
  for (const Entry& entry : sheet.entries) {
    if (!entry.is_held() || !entry.corrects.empty()) continue;
    const auto value = [&](std::string_view field) { return sheet.value(entry, field); };
    const Place place{value("team"), value("cluster"), value("node"), value("namespace"),
                      value("pod")};
    const auto [sum, is_new] = charged.try_emplace(place, entry);
    if (!is_new) sum->second.add(entry);
  }
  std::map<Place, std::vector<Stretch*>> groups;
  for (Stretch& stretch : stretches) {
    const records::Line& line = *stretch.line;
    groups[{stretch.team, line.node->cluster, line.node->name, line.pod->name_space,
            line.pod->name}]
        .push_back(&stretch);
  }
  std::map<std::string, const PoolBalance*> balances;
  for (const auto& [place, own] : groups) {
    const Entry& entry = charged.at(place);
    if (entry.cost) share_out(*entry.cost, own, account);
    const std::string& pool = sheet.value(entry, "pool");
    if (!balances.contains(pool)) balances[pool] = balance_of(pool, account);
    for (Stretch* stretch : own) {
      if (!entry.cost) stretch->figures.cost.reset();
      if (balances[pool] == nullptr) continue;
      stretch->price = balances[pool]->effective_price();
      stretch->price_reason =
          "what " + account.invoice->file + " asks for the pool, over its GPU-hours";
    }
  }
}

Result<billing::Explanation> explanation_of(const Account& account, std::vector<Stretch> stretches,
                                            const std::string& name_space, const std::string& pod) {
  billing::Filter filter({name_space}, {}, pod);
  for (const Stretch& stretch : stretches) {
    filter.see_holder(*stretch.line->pod, stretch.team);
  }
  if (const auto misses = filter.misses(); !misses.empty()) {
    return bad_input(misses.front().cause, misses.front().hint);
  }
  std::erase_if(stretches,
                [&](const Stretch& one) { return !filter.admits(*one.line->pod, one.team); });
  billing::Explanation explanation{.scope = account.bill.scope,
                                   .subject = name_space + (pod.empty() ? "" : "/") + pod,
                                   .total = sum_of(stretches)};
  explanation.scope.filter_note = filter.note();
  // They are of the whole fleet.
  explanation.scope.warnings.clear();
  explanation.stretches = std::move(stretches);
  return explanation;
}

}  // namespace gputally::chargeback
