#include <algorithm>
#include <cctype>

#include "app/queries/bill_views.h"
#include "app/queries/figures_words.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

using records::Kind;
using records::Signal;
using render::Table;

// Which of the optional columns a bill needs.
struct Shape {
  // Without this column, a platform line's name stands where its first field would.
  bool kind_column = false;
  std::vector<Signal> signals;  // Beside busy.
  bool cost = false;
  int hour_digits = 0;
};

Shape shape_of(const billing::Bill& bill) {
  const auto needs_kind = [](const billing::Row& row) {
    return row.kind != Kind::held && row.key.front().has_value();
  };
  Shape shape{.kind_column = bill.by.empty() || std::ranges::any_of(bill.rows, needs_kind),
              .cost = bill.has_prices || bill.total.cost.has_value(),
              .hour_digits = hour_digits(bill.total.gpu_hours)};
  for (const Signal signal : records::kSignals) {
    if (signal != Signal::busy && bill.total.activity[signal]) shape.signals.push_back(signal);
  }
  return shape;
}

std::string title_of(std::string field) {
  if (field == "gpu") return "GPU";
  if (field.starts_with("label:")) return field;
  field.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(field.front())));
  return field;
}

std::vector<Table::Column> columns_of(const billing::Bill& bill, const Shape& shape) {
  constexpr records::PerSignal<const char*> kTitles{
      {"Busy", "SM", "Tensor", "Bandwidth", "Memory", "Watts"}};
  std::vector<Table::Column> columns;
  const auto add_number = [&](std::string title) {
    columns.push_back({std::move(title), Table::Content::number});
  };
  if (shape.kind_column) columns.push_back({"Kind", Table::Content::fixed});
  for (const std::string& field : bill.by) {
    columns.push_back({title_of(field)});
  }
  add_number("GPU-hours");
  add_number(kTitles[Signal::busy]);
  for (const Signal signal : shape.signals) {
    add_number(kTitles[signal]);
  }
  if (shape.cost) add_number("Cost " + bill.scope.currency.code);
  add_number("Share");
  return columns;
}

std::vector<std::string> names_of(const billing::Row& row, const Shape& shape) {
  std::vector<std::string> cells;
  const std::string kind(records::name_of(row.kind));
  if (shape.kind_column) cells.push_back(kind);
  for (const std::optional<std::string>& value : row.key) {
    const bool named = value && !value->empty();
    cells.push_back(named ? *value : is_charged(row.kind) ? "(none)" : "");
  }
  if (!shape.kind_column && row.kind != Kind::held) cells.front() = kind;
  return cells;
}

// Of the total cost where that is known, else of the total time.
std::optional<double> share_of(const billing::Figures& part, const billing::Figures& total) {
  if (part.cost && total.cost && total.cost->nanos > 0) {
    return part.cost->approximate() / total.cost->approximate();
  }
  if (total.gpu_hours > 0) return part.gpu_hours / total.gpu_hours;
  return std::nullopt;
}

void add_figures(std::vector<std::string>& cells, const billing::Figures& figures,
                 const billing::Bill& bill, const Shape& shape) {
  cells.push_back(hours_of(figures, shape.hour_digits));
  cells.push_back(render::percent(busy_share(figures)));
  for (const Signal signal : shape.signals) {
    cells.push_back(reading(signal, figures.activity[signal]));
  }
  if (shape.cost) cells.push_back(render::amount(figures.cost, bill.scope.currency.minor_digits));
  cells.push_back(render::percent(share_of(figures, bill.total)));
}

}  // namespace

Table bill_table(const billing::Bill& bill) {
  const Shape shape = shape_of(bill);
  Table table{.columns = columns_of(bill, shape)};
  bool after_charged = false;
  for (const billing::Row& row : bill.rows) {
    Table::Row& shown = table.rows.emplace_back(Table::Row{names_of(row, shape)});
    add_figures(shown.cells, row.figures, bill, shape);
    if (after_charged && !is_charged(row.kind)) shown.style = Table::Style::starts_group;
    after_charged = is_charged(row.kind);
  }

  // Estimates only move time between rows, so the total of a whole fleet is not one.
  billing::Figures figures = bill.total;
  if (bill.scope.filter_note.empty()) figures.estimated_gpu_hours = 0;
  Table::Row total{{"Total"}, Table::Style::total};
  total.cells.resize(bill.by.size() + (shape.kind_column ? 1 : 0));
  add_figures(total.cells, figures, bill, shape);
  table.rows.push_back(std::move(total));
  return table;
}

}  // namespace gputally::queries
