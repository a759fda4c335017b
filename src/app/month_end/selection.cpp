#include "app/month_end/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "account/billing/filter.h"
#include "account/billing/grouping.h"
#include "base/core/spelling.h"

namespace gputally::month_end {
namespace {

using chargeback::Booking;
using chargeback::Entry;
using chargeback::Sheet;

bool is_own_usage(const Entry& row) {
  return row.booking == Booking::usage && row.corrects.empty();
}

Result<std::vector<std::string>> fields_for(const chargeback::Account& account,
                                            const Selection& selection) {
  if (selection.by.empty()) return account.bill.by;
  std::vector<std::string> fields = TRY(billing::Grouping::parse(selection.by, "pool")).names();
  for (const std::string& field : fields) {
    if (account.sheet.has(field)) continue;
    return bad_input(
        fmt::format("--by: the month was not closed by {}", field),
        fmt::format(
            "It has {}. Days and labels are kept only if `ledger close` is given them in --by.",
            list_names(account.sheet.fields, account.sheet.fields.size())));
  }
  return fields;
}

Sheet filtered(const Sheet& sheet, billing::Filter& filter, billing::Scope& scope) {
  Sheet kept{.fields = sheet.fields};
  for (const Entry& entry : sheet.entries) {
    if (!entry.is_held()) continue;
    const records::Pod pod{.name_space = sheet.value(entry, "namespace")};
    filter.see_holder(pod, sheet.value(entry, "team"));
    if (filter.admits(pod, sheet.value(entry, "team"))) kept.entries.push_back(entry);
  }
  scope.filter_note = filter.note();
  // It names namespaces that the filter may have left out.
  if (!filter.admits({}, billing::kUnowned)) {
    std::erase_if(scope.warnings,
                  [](const auto& text) { return text.starts_with("No team rule"); });
  }
  for (const billing::Filter::Miss& miss : filter.misses()) {
    scope.warnings.push_back(miss.as_warning());
  }
  return kept;
}

bool comes_before(const Entry& a, const Entry& b) {
  const std::optional<Money> a_cost = a.total();
  const std::optional<Money> b_cost = b.total();
  return std::tie(a.corrects, a.booking, a.kind, b_cost, b.time, a.key) <
         std::tie(b.corrects, b.booking, b.kind, a_cost, a.time, b.key);
}

billing::Row row_of(const Entry& entry) {
  billing::Row row{.kind = entry.kind};
  for (const std::string& value : entry.key) {
    row.key.push_back(value.empty() ? std::nullopt : std::optional(value));
  }
  if (is_own_usage(entry)) row.figures = entry.figures();
  row.figures.cost = entry.total();
  return row;
}

void add_totals(Shown& shown, bool whole_fleet) {
  billing::Bill& bill = shown.bill;
  Entry all;
  Entry held;
  Money adjustments;
  for (const Entry& row : shown.rows) {
    all.add(row);
    if (is_own_usage(row)) bill.rows.push_back(row_of(row));
    if (is_own_usage(row) && row.is_held()) held.add(row);
    if (!row.corrects.empty()) adjustments.nanos += row.total()->nanos;
    shown.has_spread = shown.has_spread || row.spread != Money{};
  }
  if (!whole_fleet) bill.total = held.figures();
  bill.held_gpu_hours = records::gpu_hours(held.time);
  bill.held_cost = bill.has_prices ? held.cost : std::nullopt;
  bill.total.cost = bill.has_prices ? all.total() : std::nullopt;
  // What was paid is known even where some rows' costs are not.
  if (shown.reconciliation != nullptr) {
    bill.total.cost = Money{shown.reconciliation->invoiced.nanos + adjustments.nanos};
  }
}

}  // namespace

bool Selection::admits_team(const std::string& team) const {
  return teams.empty() || (!team.empty() && billing::any_glob_matches(teams, team, name_test));
}

billing::Bill Shown::with_every_row() const {
  billing::Bill every = bill;
  for (std::size_t i = bill.rows.size(); i < rows.size(); ++i) {
    every.rows.push_back(row_of(rows[i]));
  }
  return every;
}

std::string Shown::pool_of(const Entry& row) const {
  const auto field = std::ranges::find(bill.by, "pool");
  return field == bill.by.end() ? row.invoiced_as : row.key[field - bill.by.begin()];
}

Result<Shown> select(const chargeback::Account& account, const Selection& selection) {
  Shown shown{.account = &account, .bill = account.bill, .has_spread = account.method.spread};
  billing::Bill& bill = shown.bill;
  bill.by = TRY(fields_for(account, selection));
  billing::Filter filter(selection.namespaces, selection.teams);
  filter.match_with(selection.name_test);
  if (filter.active()) {
    shown.rows = grouped(filtered(account.sheet, filter, bill.scope), bill.by).entries;
    // It is the whole fleet's.
    bill.trend.reset();
  } else {
    shown.rows = grouped(account.sheet, bill.by).entries;
    if (account.reconciliation) shown.reconciliation = &*account.reconciliation;
  }
  std::erase_if(shown.rows,
                [](const Entry& row) { return !row.corrects.empty() && row.is_blank(); });
  std::ranges::stable_sort(shown.rows, comes_before);
  add_totals(shown, !filter.active());
  for (const chargeback::BudgetState& budget : account.budgets) {
    if (selection.admits_team(budget.team)) shown.budgets.push_back(budget);
  }
  return shown;
}

}  // namespace gputally::month_end
