// Every row says what window it is from and how far to trust it, since rows get pasted together.
// There is no total row, so that the sum of a column is right.
#include "app/queries/bill_views.h"
#include "app/queries/explanation_views.h"
#include "app/queries/figures_fields.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

using Content = render::Table::Content;

// One row with its column titles, so that a title is written beside its value.
struct Record {
  std::vector<render::Table::Column> columns;
  std::vector<std::string> cells;

  void text(std::string title, std::string_view value) {
    columns.push_back({std::move(title), Content::text});
    cells.emplace_back(value);
  }
  void number(std::string title, std::string value) {
    columns.push_back({std::move(title), Content::number});
    cells.push_back(std::move(value));
  }
  void flag(std::string title, bool value) { text(std::move(title), value ? "true" : "false"); }
};

void add_figures(Record& record, const billing::Figures& figures, const Currency& currency) {
  record.number("gpu_hours", render::plain(figures.gpu_hours, kHourDigits));
  record.number("estimated_gpu_hours", render::plain(figures.estimated_gpu_hours, kHourDigits));
  record.number("busy_gpu_hours", render::plain(figures.busy_gpu_hours, kHourDigits));
  record.number("cost", figures.cost ? to_decimal(*figures.cost, currency.minor_digits) : "");
  record.text("currency", currency.code);
  for (const records::Signal signal : records::kSignals) {
    record.number(field_name(signal), render::plain(figures.activity[signal], digits_of(signal)));
  }
  record.number("kilowatt_hours", render::plain(figures.kilowatt_hours, kEnergyDigits));
}

void add_scope(Record& record, const billing::Scope& scope, const ViewOptions& options) {
  record.text("window_start", rfc3339(scope.window.start));
  record.text("window_end", rfc3339(scope.window.end));
  record.number("window_covered", render::plain(scope.covered, kShareDigits));
  record.flag("snapshot", scope.snapshot);
  record.flag("simulated", options.simulated);
}

Record record_of(const billing::Row& row, const billing::Bill& bill, const ViewOptions& options) {
  Record record;
  record.text("kind", records::name_of(row.kind));
  for (std::size_t field = 0; field < bill.by.size(); ++field) {
    record.text(bill.by[field], row.key[field].value_or(""));
  }
  add_figures(record, row.figures, bill.scope.currency);
  add_scope(record, bill.scope, options);
  return record;
}

Record record_of(const billing::Stretch& stretch, const billing::Scope& scope,
                 const ViewOptions& options) {
  const records::Line& line = *stretch.line;
  Record record;
  record.text("start", rfc3339(stretch.interval.start));
  record.text("end", rfc3339(stretch.interval.end));
  record.text("kind", records::name_of(line.kind));
  for (const auto& [name, value] : identity_of(line)) {
    record.text(name, value);
  }
  record.text("team", stretch.team);
  record.text("team_reason", stretch.team_reason);
  record.text("evidence", records::name_of(line.evidence));
  record.text("rule", records::name_of(line.rule));
  record.flag("estimated", line.estimated);
  record.number("share", render::plain(stretch.share, kShareDigits));
  record.number("price",
                stretch.price ? price_decimal(*stretch.price, scope.currency, kPriceDigits) : "");
  record.text("price_reason", stretch.price_reason);
  add_figures(record, stretch.figures, scope.currency);
  add_scope(record, scope, options);
  return record;
}

}  // namespace

render::Table bill_records(const billing::Bill& bill, const ViewOptions& options) {
  billing::Row blank;
  blank.key.resize(bill.by.size());
  render::Table table{.columns = record_of(blank, bill, options).columns};
  for (const billing::Row& row : bill.rows) {
    table.rows.push_back({record_of(row, bill, options).cells});
  }
  return table;
}

std::string bill_csv(const billing::Bill& bill, const ViewOptions& options) {
  return render::to_csv(bill_records(bill, options));
}

std::string explanation_csv(const billing::Explanation& explanation, const ViewOptions& options) {
  const billing::Stretch blank{.line = std::make_shared<records::Line>()};
  render::Table table{.columns = record_of(blank, explanation.scope, options).columns};
  for (const billing::Stretch& stretch : explanation.stretches) {
    table.rows.push_back({record_of(stretch, explanation.scope, options).cells});
  }
  return render::to_csv(table);
}

}  // namespace gputally::queries
