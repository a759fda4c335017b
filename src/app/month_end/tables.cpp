#include "app/month_end/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/queries/bill_views.h"
#include "app/queries/explanation_views.h"
#include "app/queries/figures_words.h"
#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::month_end {
namespace {

using chargeback::Booking;
using chargeback::Entry;
using render::Table;
using Content = Table::Content;

constexpr int kShownPriceDigits = 4;

// Those that the bill's own table lacks, with the adjustments of each month summed.
std::vector<std::pair<std::string, Entry>> extra_lines(const Shown& shown) {
  std::vector<std::pair<std::string, Entry>> lines;
  for (std::size_t i = shown.bill.rows.size(); i < shown.rows.size(); ++i) {
    Entry row = shown.rows[i];
    row.invoiced_as = shown.pool_of(row);
    const std::string name =
        row.corrects.empty() ? platform_line_name(row) : "adjustment " + row.corrects;
    if (lines.empty() || lines.back().first != name) lines.emplace_back(name, Entry{});
    lines.back().second.add(row);
  }
  return lines;
}

std::string share_words(Money part, Money whole) {
  const std::string share = render::percent(part.approximate() / whole.approximate());
  return share == "-0%" ? ">-1%" : share;
}

Section invoice_section(const Shown& shown) {
  const Currency& currency = shown.bill.scope.currency;
  const auto amount = [&](std::optional<Money> money) {
    return render::amount(money, currency.minor_digits);
  };
  const chargeback::Account& account = *shown.account;
  Section section{"Invoice",
                  fmt::format("{} asks for {}. {}", account.invoice->file,
                              render::amount(shown.reconciliation->invoiced, currency),
                              account.method.effective_price
                                  ? "The rows are charged at their pool's effective price, which "
                                    "is what was paid for one GPU-hour."
                                  : "Each pool's difference is its reconciliation row. The "
                                    "effective price is what was paid for one GPU-hour."),
                  {.columns = {{"Pool"},
                               {"GPU-hours", Content::number},
                               {"Computed", Content::number},
                               {"Invoiced", Content::number},
                               {"Difference", Content::number},
                               {"Effective price", Content::number}}}};
  for (const chargeback::PoolBalance& pool : shown.reconciliation->pools) {
    const std::optional<Money> price = pool.effective_price();
    const bool is_all = shown.reconciliation->pools.size() == 1 || pool.time == 0;
    section.table.rows.push_back(
        {{!pool.pool.empty() ? pool.pool
          : is_all           ? "(everything)"
                             : "(the rest)",
          render::number(records::gpu_hours(pool.time), 1), amount(pool.computed),
          amount(pool.invoiced), amount(pool.difference()),
          price ? queries::price_decimal(*price, currency, kShownPriceDigits)
                : std::string(render::kUnknown)}});
  }
  return section;
}

void add_unmatched(const Shown& shown, std::vector<Section>& sections) {
  const chargeback::Reconciliation& reconciliation = *shown.reconciliation;
  if (reconciliation.lines_without_usage.empty() && reconciliation.not_invoiced.empty()) return;
  const Currency& currency = shown.bill.scope.currency;
  const bool by_node = shown.account->invoice->by_node;
  Section section{.title = "Matched nothing",
                  .table = {.columns = {{by_node ? "Costliest resources" : "Pool"},
                                        {"Invoiced", Content::number}}}};
  if (!reconciliation.lines_without_usage.empty()) {
    section.lede =
        fmt::format("{} is for no GPU that was seen, and is {} the total. ",
                    render::amount(reconciliation.without_usage, currency),
                    by_node && shown.account->method.matched_only ? "left out of" : "part of");
  }
  if (!reconciliation.not_invoiced.empty()) {
    section.lede += fmt::format("The invoice has nothing for {} {}.", by_node ? "node" : "pool",
                                list_names(reconciliation.not_invoiced, 20));
  }
  for (const chargeback::InvoiceLine& line : reconciliation.lines_without_usage) {
    section.table.rows.push_back({{line.name.empty() ? "(unnamed)" : line.name,
                                   render::amount(line.amount, currency.minor_digits)}});
  }
  sections.push_back(std::move(section));
}

std::string subject_of(const Entry& row) {
  std::string subject = row.is_held() ? "" : platform_line_name(row);
  for (const std::string& value : row.key) {
    if (!value.empty()) subject += (subject.empty() ? "" : " ") + value;
  }
  return subject.empty() ? "(none)" : subject;
}

void add_adjustments(const Shown& shown, std::vector<Section>& sections) {
  const Currency& currency = shown.bill.scope.currency;
  for (const Entry& row : shown.rows) {
    if (row.corrects.empty()) continue;
    const std::string title = "Adjustments to " + row.corrects;
    if (sections.empty() || sections.back().title != title) {
      sections.push_back(
          {title,
           fmt::format("That month stays as it was closed. The reason is {}.", row.reason),
           {.columns = {{"Line"},
                        {"GPU-hours", Content::number},
                        {"Cost " + currency.code, Content::number}}}});
    }
    sections.back().table.rows.push_back(
        {{subject_of(row), render::number(records::gpu_hours(row.time), 2),
          render::amount(row.total(), currency.minor_digits)}});
  }
}

}  // namespace

Section budget_section(const Shown& shown) {
  const int digits = shown.bill.scope.currency.minor_digits;
  Section section{"Budgets",
                  "The projection takes the rest of the month to go as the covered time did.",
                  {.columns = {{"Team"},
                               {"Budget", Content::number},
                               {"Spent", Content::number},
                               {"Projected", Content::number},
                               {"Status", Content::fixed}}}};
  for (const chargeback::BudgetState& budget : shown.budgets) {
    section.table.rows.push_back(
        {{budget.team, render::amount(budget.amount, digits), render::amount(budget.spent, digits),
          render::amount(budget.projected, digits), status_of(budget)}});
  }
  return section;
}

std::vector<queries::Notice> notices_of(const chargeback::Account& account) {
  if (!account.closure) return {};
  const chargeback::Closure& closure = *account.closure;
  std::string text = fmt::format("{} was closed on {} by gputally {}.", closure.month,
                                 account.bill.scope.calendar.format(closure.closed_at, "%Y-%m-%d"),
                                 closure.program);
  if (!closure.accepted.empty())
    text += fmt::format(" It was accepted as {}.", list_names(closure.accepted));
  return {{"Closed", text}};
}

Table lines_table(const Shown& shown) {
  Table table = queries::bill_table(shown.bill);
  const auto cost = std::ranges::find(table.columns, Content::number, &Table::Column::content) -
                    table.columns.begin();
  const int digits = shown.bill.scope.currency.minor_digits;
  std::vector<Entry> amounts(shown.rows.begin(), shown.rows.begin() + std::ssize(shown.bill.rows));
  for (const auto& [name, line] : extra_lines(shown)) {
    Table::Row row{{name}};
    row.cells.resize(table.columns.size());
    row.cells[cost] = render::amount(line.total(), digits);
    // Without these, the shares of the other rows would seem to pass 100%.
    if (queries::is_priced(shown.bill) && line.total()) {
      row.cells[cost + 1] = share_words(*line.total(), *shown.bill.total.cost);
    }
    if (amounts.size() == shown.bill.rows.size()) row.style = Table::Style::starts_group;
    table.rows.insert(table.rows.end() - 1, std::move(row));
    amounts.push_back(line);
  }
  if (!shown.has_spread || !shown.bill.has_prices) return table;

  Entry total;
  for (const Entry& line : amounts) {
    total.add(line);
  }
  amounts.push_back(total);
  table.columns.insert(table.columns.begin() + cost,
                       {{"Direct", Content::number}, {"Spread", Content::number}});
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    std::vector<std::string>& cells = table.rows[i].cells;
    cells.insert(cells.begin() + cost, {render::amount(amounts[i].cost, digits),
                                        render::amount(amounts[i].spread, digits)});
  }
  return table;
}

std::vector<Section> sections_of(const Shown& shown) {
  std::vector<Section> sections;
  if (shown.reconciliation != nullptr) {
    sections.push_back(invoice_section(shown));
    add_unmatched(shown, sections);
  }
  add_adjustments(shown, sections);
  if (!shown.budgets.empty()) sections.push_back(budget_section(shown));
  return sections;
}

std::string platform_line_name(const Entry& entry) {
  const std::string name(entry.line_name());
  if (entry.booking == Booking::unmatched) return name + " (no node)";
  return entry.invoiced_as.empty() ? name : name + " " + entry.invoiced_as;
}

std::string status_of(const chargeback::BudgetState& budget) {
  if (!budget.spent) return "unknown";
  if (budget.over()) return "over";
  return budget.projected_over() ? "heading over" : "within";
}

}  // namespace gputally::month_end
