#include <fmt/core.h>

#include <map>

#include "base/config/fields.h"
#include "base/config/sections.h"
#include "base/core/calendar.h"

namespace gputally::config {
namespace {

using Shape = Value::Shape;

Result<std::vector<DedicatedPool>> read_dedicated(const Value& map) {
  if (map.shape != Shape::map) {
    return map.refuse("\"dedicated\" takes pools with their teams",
                      "Write them as {h100-training: research}.");
  }
  TRY(refuse_repeats(map));
  std::vector<DedicatedPool> pools;
  for (const Value& entry : map.items) {
    std::string team = TRY(read_text(entry));
    pools.push_back({entry.place(), entry.key, std::move(team)});
  }
  return pools;
}

Result<Money> read_limit(const Value& value, const Currency& currency) {
  const Result<Money> amount = parse_amount(TRY(read_text(value)), currency);
  if (!amount) return std::unexpected(amount.error().at(value.place()));
  TRY(refuse_thousands_point(value, *amount, currency));
  return amount;
}

Result<std::string> read_month(const std::string& text, const Value& value) {
  if (same_key(text, "default")) return std::string();
  const Calendar calendar;
  const Result<Interval> month = calendar.parse_month(text);
  if (month) return calendar.format(month->start, "%Y-%m");
  return value.refuse(fmt::format("{} is not a month", quote(text)),
                      "Write it as 2026-10, or default for every other month.");
}

// The long form, "- {team: search, month: 2026-10, amount: 5000}".
Result<Budget> read_budget(const Value& entry, const Currency& currency) {
  const Fields fields = TRY(Fields::read(entry, "a budget", {"team", "month", "amount"}));
  const Value* team = fields.find("team");
  const Value* amount = fields.find("amount");
  if (team == nullptr || amount == nullptr) {
    return entry.refuse("a budget needs \"team\" and \"amount\"",
                        "Write {team: search, amount: 5000}.");
  }
  Budget budget{.place = entry.place()};
  budget.team = TRY(read_text(*team));
  budget.amount = TRY(read_limit(*amount, currency));
  if (const Value* month = fields.find("month")) {
    budget.month = TRY(read_month(TRY(read_text(*month)), *month));
  }
  return budget;
}

// The short forms, "search: 5000" and "search: {default: 5000, 2026-12: 8000}".
Result<void> add_team_budgets(const Value& team, const Currency& currency,
                              std::vector<Budget>& budgets) {
  if (team.shape != Shape::map) {
    const Money amount = TRY(read_limit(team, currency));
    budgets.push_back({team.place(), team.key, "", amount});
    return {};
  }
  for (const Value& entry : team.items) {
    const Money amount = TRY(read_limit(entry, currency));
    std::string month = TRY(read_month(entry.key, entry));
    budgets.push_back({entry.place(), team.key, std::move(month), amount});
  }
  return {};
}

Result<void> refuse_second_budgets(const std::vector<Budget>& budgets) {
  std::map<std::pair<std::string, std::string>, const Budget*> seen;
  for (const Budget& budget : budgets) {
    const auto [first, is_new] = seen.emplace(std::pair(budget.team, budget.month), &budget);
    if (is_new) continue;
    return bad_input(fmt::format("{}: team {} has this budget already, at {}", budget.place,
                                 quote(budget.team), first->second->place),
                     "Remove one of the two, or give each its month.");
  }
  return {};
}

}  // namespace

Result<Pools> read_pools(const Value& section) {
  Pools pools;
  if (section.shape == Shape::nothing) return pools;
  if (section.shape == Shape::text) return Pools{.label = TRY(read_text(section))};
  const Fields fields = TRY(Fields::read(section, "\"pools\"", {"label", "dedicated"}));
  const Value* label = fields.find("label");
  if (label == nullptr) {
    return section.refuse("\"pools\" needs the node label that names them",
                          "Add one, as in label: cloud.google.com/gke-nodepool.");
  }
  pools.label = TRY(read_text(*label));
  if (const Value* dedicated = fields.find("dedicated")) {
    pools.dedicated = TRY(read_dedicated(*dedicated));
  }
  return pools;
}

Result<std::vector<Budget>> read_budgets(const Value& section, const Currency& currency) {
  if (section.shape == Shape::text) {
    return section.refuse("\"budgets\" takes teams with their amounts for a month",
                          "Write them as {search: 5000, research: 20000}.");
  }
  std::vector<Budget> budgets;
  for (const Value& entry : section.items) {
    if (section.shape == Shape::map) {
      TRY(add_team_budgets(entry, currency, budgets));
    } else {
      budgets.push_back(TRY(read_budget(entry, currency)));
    }
  }
  TRY(refuse_second_budgets(budgets));
  return budgets;
}

}  // namespace gputally::config
