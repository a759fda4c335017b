#include "account/chargeback/statement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace gputally::chargeback {
namespace {

constexpr std::size_t kMostFindings = 5;

struct Pair {
  const Entry* now = nullptr;
  const Entry* before = nullptr;
};

bool is_blank(const Entry* entry) {
  return entry == nullptr || entry->is_blank();
}

Money direct_cost(const Entry* entry) {
  return entry != nullptr ? *entry->cost : Money{};
}

Money spread_cost(const Entry* entry) {
  return entry != nullptr ? entry->spread : Money{};
}

Drivers drivers_of(const Pair& pair, const Currency& currency) {
  const Entry& either = pair.now != nullptr ? *pair.now : *pair.before;
  const Money direct{direct_cost(pair.now).nanos - direct_cost(pair.before).nanos};
  const Money spread{spread_cost(pair.now).nanos - spread_cost(pair.before).nanos};
  if (!either.corrects.empty()) return {.other = {direct.nanos + spread.nanos}};
  if (either.booking != Booking::usage) return {.spread = spread, .other = direct};
  if (pair.before == nullptr || pair.before->time == 0)
    return {.started = direct, .spread = spread};
  if (pair.now == nullptr) return {.ended = direct, .spread = spread};

  const double growth = records::gpu_hours(pair.now->time - pair.before->time) /
                        records::gpu_hours(pair.before->time);
  const double fine = static_cast<double>(pair.before->cost->nanos) * growth * 1e9;
  Money hours = billing::rounded(static_cast<billing::Fine>(fine), currency);
  // Both months' costs are rounded, which is no change of price.
  const double unit = static_cast<double>(billing::minor_unit(currency)) / 1e9;
  const auto unexplained = static_cast<double>(direct.nanos - hours.nanos);
  if (growth != 0 && std::abs(unexplained) <= unit * (2 + std::abs(growth))) hours = direct;
  return {.hours = hours, .price = {direct.nanos - hours.nanos}, .spread = spread};
}

StatementLine line_of(const Pair& pair, bool compared, const Sheet& sheet,
                      const Currency& currency) {
  StatementLine line{.has_ended = pair.now == nullptr};
  if (pair.now != nullptr) {
    line.now = *pair.now;
  } else {
    line.now.kind = pair.before->kind;
    line.now.key = pair.before->key;
    line.now.booking = pair.before->booking;
    line.now.invoiced_as = pair.before->invoiced_as;
    line.now.corrects = pair.before->corrects;
  }
  line.name_space = sheet.value(line.now, "namespace");
  line.workload = sheet.value(line.now, "workload");
  if (compared) line.before = pair.before != nullptr ? pair.before->total() : Money{};
  if (line.before && line.now.cost) line.drivers = drivers_of(pair, currency);
  return line;
}

void sum_up(Statement& statement, bool compared) {
  std::ranges::stable_sort(statement.lines, [](const StatementLine& a, const StatementLine& b) {
    return std::tuple(a.now.corrects, a.now.booking, b.now.total()) <
           std::tuple(b.now.corrects, b.now.booking, a.now.total());
  });
  if (compared) {
    statement.before = Money{};
    statement.drivers = Drivers{};
  }
  for (const StatementLine& line : statement.lines) {
    Entry amounts = line.now;
    // An adjustment's hours are another month's.
    if (!amounts.corrects.empty()) amounts.time = 0;
    statement.total.add(amounts);
    if (!line.before) statement.before.reset();
    if (!line.drivers) statement.drivers.reset();
    if (statement.before) statement.before->nanos += line.before->nanos;
    if (statement.drivers) statement.drivers->add(*line.drivers);
  }
}

void add_own_parts(Statement& statement, const Account& account) {
  const auto budget = std::ranges::find(account.budgets, statement.team, &BudgetState::team);
  if (budget != account.budgets.end()) statement.budget = *budget;
  for (const Finding& finding : account.findings) {
    if (finding.team != statement.team || statement.findings.size() == kMostFindings) continue;
    statement.findings.push_back(finding);
  }
}

}  // namespace

std::vector<std::string> statement_fields() {
  return {"team", "namespace", "workload"};
}

void Drivers::add(const Drivers& more) {
  for (const auto part : kParts) {
    (this->*part).nanos += (more.*part).nanos;
  }
}

Money Drivers::sum() const {
  return {started.nanos + ended.nanos + hours.nanos + price.nanos + spread.nanos + other.nanos};
}

std::vector<Statement> statements_of(const Account& account) {
  const Sheet sheet = grouped(account.sheet, statement_fields());
  const auto identity = [](const Entry& entry) {
    return std::tuple(entry.key, entry.corrects, entry.booking, entry.kind, entry.invoiced_as);
  };
  std::map<decltype(identity(Entry{})), Pair> pairs;
  for (const Entry& entry : sheet.entries) {
    pairs[identity(entry)].now = &entry;
  }
  const bool compared = account.previous.has_value();
  for (std::size_t i = 0; compared && i < account.previous->sheet.entries.size(); ++i) {
    const Entry& entry = account.previous->sheet.entries[i];
    pairs[identity(entry)].before = &entry;
  }

  std::map<std::string, Statement> by_team = {{"", {}}};
  for (const auto& [key, pair] : pairs) {
    if (is_blank(pair.now) && is_blank(pair.before)) continue;
    StatementLine line = line_of(pair, compared, sheet, account.bill.scope.currency);
    by_team[sheet.value(line.now, "team")].lines.push_back(std::move(line));
  }
  std::vector<Statement> statements;
  for (auto& [team, statement] : by_team) {
    statement.team = team;
    sum_up(statement, compared);
    add_own_parts(statement, account);
    statements.push_back(std::move(statement));
  }
  return statements;
}

}  // namespace gputally::chargeback
