#include <fmt/format.h>

#include <cctype>
#include <set>

#include "app/month_end/statements.h"
#include "app/month_end/tables.h"
#include "app/queries/figures_fields.h"
#include "base/core/text.h"
#include "base/render/numbers.h"

namespace gputally::month_end {
namespace {

using chargeback::Drivers;
using chargeback::Statement;
using chargeback::StatementLine;
using Content = render::Table::Content;

constexpr std::size_t kLongestStem = 120;

// A team's name comes from a label, so it must not reach another folder or pass for an option.
std::string stem_of(const std::string& team) {
  if (team.empty()) return "_platform";
  std::string stem;
  for (const char byte : team) {
    const auto letter = static_cast<unsigned char>(byte);
    const bool plain =
        std::isalnum(letter) != 0 || (!stem.empty() && std::string_view("._-").contains(byte));
    stem += plain ? std::string(1, byte) : fmt::format("%{:02X}", letter);
  }
  return stem.substr(0, kLongestStem);
}

std::string waste_of(const StatementLine& line, const Statement& statement) {
  std::vector<std::string> notes;
  for (const chargeback::Finding& finding : statement.findings) {
    const bool is_its = line.now.is_held() ? finding.name_space == line.name_space &&
                                                 finding.workload == line.workload
                                           : finding.kind == line.now.line_name();
    if (is_its && line.now.corrects.empty()) notes.push_back(finding.kind + ": " + finding.summary);
  }
  return fmt::format("{}", fmt::join(notes, ". "));
}

}  // namespace

std::string statement_csv(const Statement& statement, const chargeback::Account& account) {
  const billing::Scope& scope = account.bill.scope;
  const auto money = [&](std::optional<Money> amount) {
    return amount ? to_decimal(*amount, scope.currency.minor_digits) : "";
  };
  render::Table table{
      .columns = {{"month"}, {"team"}, {"kind"}, {"namespace"}, {"workload"}, {"invoice_pool"}}};
  for (const char* title :
       {"gpu_hours", "direct_cost", "spread_cost", "cost", "previous_cost", "change",
        "change_from_started", "change_from_ended", "change_from_hours", "change_from_price",
        "change_from_spread", "change_from_other"}) {
    table.columns.push_back({title, Content::number});
  }
  for (const char* title :
       {"currency", "corrects", "reason", "waste", "closed", "complete", "simulated"}) {
    table.columns.push_back({title});
  }
  for (const StatementLine& line : statement.lines) {
    const chargeback::Entry& now = line.now;
    std::vector<std::string> cells = {
        chargeback::month_name(scope.window.start, scope.calendar),
        statement.team,
        std::string(now.kind_name()),
        line.name_space,
        line.workload,
        now.invoiced_as,
        render::plain(records::gpu_hours(now.corrects.empty() ? now.time : 0),
                      queries::kHourDigits),
        money(now.cost),
        money(now.spread),
        money(now.total()),
        money(line.before),
        line.drivers ? money(line.drivers->sum()) : ""};
    for (const auto part : Drivers::kParts) {
      cells.push_back(line.drivers ? money(*line.drivers.*part) : "");
    }
    cells.insert(cells.end(),
                 {scope.currency.code, now.corrects, now.reason, waste_of(line, statement),
                  fmt::to_string(account.closure.has_value()), fmt::to_string(scope.complete()),
                  fmt::to_string(account.simulated)});
    table.rows.push_back({std::move(cells)});
  }
  return render::to_csv(table);
}

std::vector<StatementFile> statement_files(const chargeback::Account& account,
                                           const Selection& selection) {
  std::vector<StatementFile> files;
  std::set<std::string> taken;  // In lower case, which is all that some file systems tell apart.
  for (const Statement& statement : chargeback::statements_of(account)) {
    std::string stem = stem_of(statement.team);
    for (int twin = 2; !taken.insert(lower_case(stem)).second; ++twin) {
      stem = fmt::format("{}~{}", stem_of(statement.team), twin);
    }
    if (!selection.admits_team(statement.team)) continue;
    files.push_back({stem + ".html", statement_page(statement, account)});
    files.push_back({stem + ".csv", statement_csv(statement, account)});
  }
  return files;
}

}  // namespace gputally::month_end
