#include <algorithm>
#include <ranges>

#include "account/ledger/closed_months.h"
#include "account/ledger/schema.h"
#include "app/month_end/statements.h"
#include "app/month_end/tables.h"
#include "app/month_end/views.h"
#include "app/queries/page_parts.h"
#include "app/server/live.h"
#include "app/server/narrowing.h"
#include "app/server/pages.h"
#include "app/server/results.h"
#include "base/core/spelling.h"
#include "base/render/charts.h"
#include "base/render/links.h"
#include "base/render/numbers.h"

namespace gputally::server {
namespace {

using render::Table;
using enum Table::Content;

// The first cell of each row leads to `path`, with that cell as the parameter `name`.
render::Markup linked(const Table& table, const Query& query, const std::string& name,
                      const std::string& path) {
  return render::to_html(table, [&](const Table&, const Table::Row& row, std::size_t column) {
    return column == 0 ? query.with(name, row.cells[0]).url(path) : "";
  });
}

render::Markup budget_bars(const std::vector<chargeback::BudgetState>& budgets) {
  std::vector<render::Bar> bars;
  for (const chargeback::BudgetState& budget : budgets) {
    render::Bar& bar =
        bars.emplace_back(budget.team, budget.projected_over() ? "attention" : "medium");
    if (budget.projected && budget.amount > Money{}) {
      bar.value = budget.projected->approximate() / budget.amount.approximate();
    }
    bar.label = render::number(bar.value ? std::optional(*bar.value * 100) : std::nullopt, 0) + "%";
  }
  return render::to_html(bars);
}

std::string budgets_csv(const chargeback::Account& account) {
  const billing::Scope& scope = account.bill.scope;
  const auto money = [&](std::optional<Money> amount) {
    return amount ? to_decimal(*amount, scope.currency.minor_digits) : "";
  };
  Table table{.columns = {{"month"},
                          {"team"},
                          {"budget", number},
                          {"spent", number},
                          {"projected", number},
                          {"currency"},
                          {"status"},
                          {"simulated"}}};
  for (const chargeback::BudgetState& budget : account.budgets) {
    table.rows.push_back(
        {{chargeback::month_name(scope.window.start, scope.calendar), budget.team,
          money(budget.amount), money(budget.spent), money(budget.projected), scope.currency.code,
          month_end::status_of(budget), account.simulated ? "true" : "false"}});
  }
  return render::to_csv(table);
}

Result<Document> month_list(const Asking& asking) {
  sql::Database ledger = TRY(ledger::open_ledger(asking.options.ledger, ledger::Access::existing));
  const Names months = TRY(ledger::closed_months(ledger));
  if (months.empty()) {
    return bad_input("no month is closed yet", "Close one with `gputally ledger close MONTH`.");
  }
  Table table{.columns = {{"Month", fixed},
                          {"Closed on", fixed},
                          {"Accepted as"},
                          {"GPU-hours", number},
                          {"Cost", number},
                          {"Currency", fixed}}};
  const bool as_csv = asking.query.get("format") == "csv";
  bool simulated = false;
  for (const std::string& month : months | std::views::reverse) {
    const chargeback::Account account = TRY(closed_account(asking, month));
    const billing::Bill bill =
        TRY(month_end::select(account, {.teams = team_filter(asking.viewer, {})})).bill;
    const int digits = bill.scope.currency.minor_digits;
    const std::optional<Money> cost = bill.total.cost;
    table.rows.push_back(
        {{month, bill.scope.calendar.format(account.closure->closed_at, "%Y-%m-%d"),
          list_names(account.closure->accepted),
          (as_csv ? render::plain : render::number)(bill.total.gpu_hours, 1),
          as_csv && cost ? to_decimal(*cost, digits) : render::amount(cost, digits),
          bill.scope.currency.code}});
    simulated = simulated || account.simulated;
  }
  if (as_csv) return Document{render::to_csv(table), "csv"};
  return page_of({.notices = queries::notices_html({.covered = 1}, {.simulated = simulated}),
                  .heading = "Closed months",
                  .subheading = "A closed month never changes. A correction is part of the next.",
                  .parts = {{.content = linked(table, {}, "closed", "/months")}}});
}

render::Markup statement_links(const chargeback::Account& account, const Query& query) {
  Table table{.columns = {{"Team"}, {"Cost " + account.bill.scope.currency.code, number}}};
  for (const chargeback::Statement& statement : statements_of(account)) {
    if (statement.team.empty()) continue;
    table.rows.push_back(
        {{statement.team,
          render::amount(statement.total.total(), account.bill.scope.currency.minor_digits)}});
  }
  return parts_html({{"Statements", "Each shows nothing of other teams.",
                      linked(table, query.only({"closed"}), "team", "/months")}});
}

}  // namespace

Result<Document> budgets_page(const Asking& asking) {
  const auto [pricing, flags] = TRY(bill_flags(asking));
  const cli::Usage usage = TRY(asking.open(pricing));
  const chargeback::Account account = TRY(month_so_far(asking, usage));
  if (account.budgets.empty()) {
    return bad_input("there is no budget for this month", "They go under `budgets` in the config.");
  }
  if (flags.output.format() == queries::Format::csv) return Document{budgets_csv(account), "csv"};

  const billing::Scope& scope = account.bill.scope;
  const month_end::Section budgets = month_end::budget_section(TRY(month_end::select(account, {})));
  const Query month = asking.query.only({"cluster", "timezone"})
                          .with("start", rfc3339(scope.window.start))
                          .with("end", rfc3339(scope.window.end));
  return page_of(
      {.notices = queries::notices_html(scope, usage.view_options()),
       .heading = "Budgets",
       .subheading = queries::window_words(scope),
       .parts = {{"Where the month is heading", "The projected cost, as a share of the budget.",
                  budget_bars(account.budgets)},
                 {"In " + scope.currency.code, budgets.lede,
                  linked(budgets.table, month, "team", "/team")}},
       .warnings = queries::warnings_html(scope)});
}

Result<Document> months_page(const Asking& asking) {
  const Query& query = asking.query;
  if (!query.has("closed")) return month_list(asking);

  const chargeback::Account account = TRY(closed_account(asking, query.get("closed")));
  const Viewer& viewer = asking.viewer;
  const std::string team =
      !viewer.reads_all && viewer.teams.size() == 1 ? *viewer.teams.begin() : query.get("team");
  const bool as_csv = query.get("format") == "csv";
  if (query.has("format") && (team.empty() || !as_csv)) return report(asking);
  if (team.empty()) {
    const month_end::Shown shown =
        TRY(month_end::select(account, {.teams = team_filter(viewer, {})}));
    return Document{view(shown, queries::Format::html, statement_links(account, query)), "html"};
  }
  const std::vector<chargeback::Statement> statements = statements_of(account);
  const auto statement = std::ranges::find(statements, team, &chargeback::Statement::team);
  if (statement == statements.end()) {
    return bad_input("that team was charged nothing in that month", "Choose another.");
  }
  if (as_csv) return Document{month_end::statement_csv(*statement, account), "csv"};
  return Document{month_end::statement_page(*statement, account), "html"};
}

}  // namespace gputally::server
