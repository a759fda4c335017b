#include "app/queries/waste_views.h"

#include "app/queries/figures_fields.h"
#include "base/render/numbers.h"
#include "base/render/table.h"

namespace gputally::queries {
namespace {

using Content = render::Table::Content;

struct Cell {
  std::string title;
  std::string value;
  Content content = Content::text;
};

// As in a bill, every row says what window it is from, and there is no total row.
std::vector<Cell> cells_of(const waste::Finding& finding, const billing::Scope& scope,
                           const ViewOptions& options) {
  const auto cost = [&](std::optional<Money> money) {
    return money ? to_decimal(*money, scope.currency.minor_digits) : "";
  };
  return {
      {"kind", std::string(name_of(finding.kind))},
      {"cluster", finding.workload.cluster},
      {"namespace", finding.workload.name_space},
      {"workload", finding.workload.name},
      {"workload_kind", finding.workload.kind},
      {"role", std::string(finding.role ? name_of(*finding.role) : "")},
      {"owner", finding.owner},
      {"model", finding.model},
      {"gpu_hours", render::plain(finding.gpu_hours, kHourDigits), Content::number},
      {"cost", cost(finding.cost), Content::number},
      {"idle_gpu_hours", render::plain(finding.idle_gpu_hours, kHourDigits), Content::number},
      {"idle_cost", cost(finding.idle_cost), Content::number},
      {"currency", scope.currency.code},
      {"gpus_freed", std::to_string(finding.gpus_freed), Content::number},
      {"confidence", std::string(name_of(finding.confidence))},
      {"risk", std::string(name_of(finding.risk))},
      {"summary", finding.summary},
      {"action", finding.action},
      {"window_start", rfc3339(scope.window.start)},
      {"window_end", rfc3339(scope.window.end)},
      {"window_covered", render::plain(scope.covered, kShareDigits), Content::number},
      {"simulated", options.simulated ? "true" : "false"},
  };
}

std::string waste_csv(const waste::Report& report, const ViewOptions& options) {
  render::Table table;
  for (const Cell& cell : cells_of({}, report.scope, options)) {
    table.columns.push_back({cell.title, cell.content});
  }
  for (const waste::Finding& finding : report.findings) {
    render::Table::Row& row = table.rows.emplace_back();
    for (const Cell& cell : cells_of(finding, report.scope, options)) {
      row.cells.push_back(cell.value);
    }
  }
  return render::to_csv(table);
}

}  // namespace

std::string view(const waste::Report& report, const PatchSet& patches, Format format,
                 const ViewOptions& options) {
  switch (format) {
    case Format::json:
      return waste_json(report, patches, options);
    case Format::csv:
      return waste_csv(report, options);
    case Format::html:
      return waste_page(report, patches, options);
    case Format::table:
      break;
  }
  return waste_text(report, patches, options);
}

}  // namespace gputally::queries
