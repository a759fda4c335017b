#include <fmt/core.h>

#include <algorithm>

#include "app/month_end/statements.h"
#include "app/month_end/tables.h"
#include "app/month_end/views.h"
#include "app/queries/page_parts.h"
#include "base/render/numbers.h"
#include "month_end_templates.h"

namespace gputally::month_end {
namespace {

using chargeback::Account;
using chargeback::Drivers;
using chargeback::Entry;
using chargeback::Statement;
using chargeback::StatementLine;
using render::Table;
using Content = Table::Content;

constexpr std::size_t kMostWorkloads = 15;
constexpr std::size_t kMostMovers = 3;

std::string name_of(const StatementLine& line) {
  if (!line.now.is_held()) return platform_line_name(line.now);
  if (line.workload.empty()) return "Dedicated pool";
  return fmt::format("{}: {}", line.name_space, line.workload);
}

class Page {
 public:
  Page(const Statement& statement, const Account& account)
      : statement_(&statement), account_(&account), currency_(account.bill.scope.currency) {}

  [[nodiscard]] std::vector<queries::Fact> facts() const {
    const Entry& total = statement_->total;
    std::vector<queries::Fact> facts = {
        {"Total", amount(total.total()), currency_.code,
         fmt::format("for {} GPU-hours", render::number(records::gpu_hours(total.time), 1)),
         total.spread == Money{}
             ? ""
             : fmt::format("{} direct, {} spread", amount(total.cost), amount(total.spread))},
        change_fact()};
    if (statement_->budget) facts.push_back(budget_fact(*statement_->budget));
    return facts;
  }

  [[nodiscard]] std::vector<Section> sections() const {
    std::vector<Section> sections;
    if (statement_->drivers) sections.push_back(change_section());
    sections.push_back(lines_section());
    if (Section adjustments = adjustment_section(); !adjustments.table.rows.empty()) {
      sections.push_back(std::move(adjustments));
    }
    if (account_->looked_for_waste) sections.push_back(waste_section());
    return sections;
  }

 private:
  [[nodiscard]] std::string amount(std::optional<Money> money) const {
    return render::amount(money, currency_.minor_digits);
  }

  [[nodiscard]] std::string change(Money money) const {
    return (money > Money{} ? "+" : "") + amount(money);
  }

  [[nodiscard]] queries::Fact change_fact() const {
    const auto& previous = account_->previous;
    if (!statement_->drivers) {
      return {"Change", "unknown", "",
              previous ? "as some costs are unknown" : "as there is no usage for last month"};
    }
    return {"Change", change(statement_->drivers->sum()), currency_.code,
            fmt::format("from {} in {}", amount(statement_->before), previous->month),
            !previous->complete ? "That month is incomplete"
            : previous->closed  ? ""
                                : "That month is not closed"};
  }

  [[nodiscard]] queries::Fact budget_fact(const chargeback::BudgetState& budget) const {
    return {
        "Budget", amount(budget.amount), currency_.code,
        fmt::format("{}: {} spent", queries::capitalised(status_of(budget)), amount(budget.spent)),
        budget.projected == budget.spent ? "" : amount(budget.projected) + " by the month's end"};
  }

  [[nodiscard]] std::string movers_of(Money Drivers::* part) const {
    std::vector<const StatementLine*> lines;
    for (const StatementLine& line : statement_->lines) {
      if (*line.drivers.*part != Money{}) lines.push_back(&line);
    }
    std::ranges::stable_sort(lines, {}, [&](const StatementLine* line) {
      const __int128 nanos = (*line->drivers.*part).nanos;
      return std::min(nanos, -nanos);
    });
    std::string text;
    for (std::size_t i = 0; i < std::min(lines.size(), kMostMovers); ++i) {
      text += fmt::format("{}{} ({})", i == 0 ? "" : ", ", name_of(*lines[i]),
                          change(*lines[i]->drivers.*part));
    }
    return text;
  }

  [[nodiscard]] Section change_section() const {
    // In the order of Drivers::kParts.
    constexpr const char* kNames[] = {"Started",
                                      "Ended",
                                      "More or fewer GPU-hours",
                                      "Price of a GPU-hour",
                                      "Spread",
                                      "Reconciliation and adjustments"};
    Section section{"What drove the change",
                    "From last month's total to this month's.",
                    {.columns = {{"Cause"}, {"Mostly"}, {currency_.code, Content::number}}}};
    std::vector<Table::Row>& rows = section.table.rows;
    rows.push_back({{account_->previous->month, "", amount(statement_->before)}});
    for (std::size_t i = 0; i < Drivers::kParts.size(); ++i) {
      const auto part = Drivers::kParts.at(i);
      const std::string movers = movers_of(part);
      if (!movers.empty())
        rows.push_back({{kNames[i], movers, change(*statement_->drivers.*part)}});
    }
    rows.push_back({{"This month", "", amount(statement_->total.total())}, Table::Style::total});
    return section;
  }

  [[nodiscard]] Table::Row line_row(std::string name, const Entry& entry,
                                    bool with_hours = true) const {
    Table::Row row{
        {std::move(name), with_hours ? render::number(records::gpu_hours(entry.time), 1) : "",
         with_hours ? render::percent(entry.activity.means()[records::Signal::busy]) : ""}};
    if (account_->method.spread)
      row.cells.insert(row.cells.end(), {amount(entry.cost), amount(entry.spread)});
    row.cells.push_back(amount(entry.total()));
    return row;
  }

  [[nodiscard]] Section lines_section() const {
    const bool platform = statement_->team.empty();
    Section section{platform ? "The platform's lines" : "Largest workloads",
                    "The CSV file beside this page has every line.",
                    {.columns = {{platform ? "Line" : "Workload"},
                                 {"GPU-hours", Content::number},
                                 {"Busy", Content::number}}}};
    Table& table = section.table;
    if (account_->method.spread) {
      table.columns.insert(table.columns.end(),
                           {{"Direct", Content::number}, {"Spread", Content::number}});
      section.lede +=
          " Direct is the cost of a line's own hours, and spread its part of what nobody held.";
    }
    table.columns.push_back({"Cost " + currency_.code, Content::number});
    Entry rest;
    Entry adjustments;
    std::int64_t rest_count = 0;
    for (const StatementLine& line : statement_->lines) {
      if (line.has_ended) continue;
      if (!line.now.corrects.empty()) {
        adjustments.add(line.now);
      } else if (table.rows.size() < kMostWorkloads) {
        table.rows.push_back(line_row(name_of(line), line.now, line.now.time > 0));
      } else {
        rest.add(line.now);
        ++rest_count;
      }
    }
    if (rest_count > 0) table.rows.push_back(line_row(fmt::format("{} more", rest_count), rest));
    if (adjustments.cost != Money{} || adjustments.spread != Money{}) {
      table.rows.push_back(line_row("Adjustments", adjustments, false));
    }
    table.rows.push_back(line_row("Total", statement_->total));
    table.rows.back().style = Table::Style::total;
    return section;
  }

  [[nodiscard]] Section adjustment_section() const {
    Section section{"Adjustments",
                    "A closed month never changes, so its corrections are charged here.",
                    {.columns = {{"Month", Content::fixed},
                                 {"Line"},
                                 {"Reason"},
                                 {"GPU-hours", Content::number},
                                 {"Cost " + currency_.code, Content::number}}}};
    for (const StatementLine& line : statement_->lines) {
      if (line.has_ended || line.now.corrects.empty()) continue;
      section.table.rows.push_back(
          {{line.now.corrects, name_of(line), line.now.reason,
            render::number(records::gpu_hours(line.now.time), 1), amount(line.now.total())}});
    }
    return section;
  }

  [[nodiscard]] Section waste_section() const {
    Section section{"Top waste findings",
                    statement_->findings.empty()
                        ? "No waste was found."
                        : "The cost is that of the hours in question, before any invoice or "
                          "spreading. Findings may overlap.",
                    {.columns = {{"Workload"},
                                 {"Kind", Content::fixed},
                                 {"Finding"},
                                 {"What to do"},
                                 {"Cost " + currency_.code, Content::number}}}};
    for (const chargeback::Finding& finding : statement_->findings) {
      const bool both = !finding.name_space.empty() && !finding.workload.empty();
      section.table.rows.push_back(
          {{finding.name_space + (both ? ": " : "") + finding.workload, finding.kind,
            finding.summary, finding.action, amount(finding.cost)}});
    }
    return section;
  }

  const Statement* statement_;
  const Account* account_;
  Currency currency_;
};

}  // namespace

std::string statement_page(const Statement& statement, const Account& account) {
  const billing::Scope& scope = account.bill.scope;
  const Page page(statement, account);
  std::vector<queries::Notice> notices = notices_of(account);
  if (!account.closure)
    notices.push_back(
        {"Provisional", "The month is not closed, so these figures may still change."});
  const std::string team = statement.team.empty() ? "the platform" : statement.team;
  const std::string month = scope.calendar.format(scope.window.start, "%B %Y");
  const render::Fields fields{
      {"notices", queries::notices_html(scope, options_of(account), notices)},
      {"team", team},
      {"month", month},
      {"window", queries::window_words(scope)},
      {"facts", queries::facts_html(page.facts())},
      {"sections", sections_html(page.sections())}};
  return render::page(fmt::format("GPU statement for {}: {}", team, month),
                      render::fill(templates::statement_html, fields));
}

}  // namespace gputally::month_end
