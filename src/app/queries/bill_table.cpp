#include <algorithm>
#include <iterator>
#include <span>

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

std::string title_of(const std::string& field) {
  if (field == "gpu") return "GPU";
  return field.starts_with("label:") ? field : capitalised(field);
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
  if (shape.cost) add_number("Cost " + bill.scope.currency.code);
  add_number("Share");
  add_number("GPU-hours");
  add_number(kTitles[Signal::busy]);
  for (const Signal signal : shape.signals) {
    add_number(kTitles[signal]);
  }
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

std::optional<double> share_of(const billing::Figures& part, const billing::Bill& bill) {
  if (is_priced(bill) && part.cost)
    return part.cost->approximate() / bill.total.cost->approximate();
  if (bill.total.gpu_hours > 0) return part.gpu_hours / bill.total.gpu_hours;
  return std::nullopt;
}

void add_figures(std::vector<std::string>& cells, const billing::Figures& figures,
                 const billing::Bill& bill, const Shape& shape) {
  if (shape.cost) cells.push_back(render::amount(figures.cost, bill.scope.currency.minor_digits));
  cells.push_back(render::percent(share_of(figures, bill)));
  cells.push_back(hours_of(figures, shape.hour_digits));
  cells.push_back(render::percent(busy_share(figures)));
  for (const Signal signal : shape.signals) {
    cells.push_back(reading(signal, figures.activity[signal]));
  }
}

Table::Row shown(const billing::Row& row, const billing::Bill& bill, const Shape& shape) {
  Table::Row line{names_of(row, shape)};
  add_figures(line.cells, row.figures, bill, shape);
  return line;
}

// A row with a caption in place of names.
Table::Row summary(std::string caption, const billing::Figures& figures, const billing::Bill& bill,
                   const Shape& shape) {
  Table::Row line{{std::move(caption)}};
  line.cells.resize(bill.by.size() + (shape.kind_column ? 1 : 0));
  add_figures(line.cells, figures, bill, shape);
  return line;
}

// Activity is left unknown: rows do not say how much time their means cover.
billing::Figures sum_of(std::span<const billing::Row* const> rows) {
  billing::Figures sum{.cost = Money{}};
  for (const billing::Row* row : rows) {
    sum.gpu_hours += row->figures.gpu_hours;
    sum.estimated_gpu_hours += row->figures.estimated_gpu_hours;
    if (!row->figures.cost) sum.cost.reset();
    if (sum.cost) sum.cost->nanos += row->figures.cost->nanos;
  }
  return sum;
}

std::vector<Table::Row> rows_of(Kind kind, std::size_t most_rows, const billing::Bill& bill,
                                const Shape& shape) {
  std::vector<Table::Row> lines;
  std::vector<const billing::Row*> rest;
  for (const billing::Row& row : bill.rows) {
    if (row.kind != kind) continue;
    if (lines.size() < most_rows) {
      lines.push_back(shown(row, bill, shape));
    } else {
      rest.push_back(&row);
    }
  }
  if (rest.size() == 1) lines.push_back(shown(*rest.front(), bill, shape));
  if (rest.size() > 1) {
    const std::string caption = render::number(static_cast<double>(rest.size()), 0) + " more " +
                                std::string(records::name_of(kind));
    lines.push_back(summary(caption, sum_of(rest), bill, shape));
  }
  return lines;
}

Table::Row total_of(const billing::Bill& bill, const Shape& shape) {
  // Estimates only move time between rows, so the total of a whole fleet is not one.
  billing::Figures figures = bill.total;
  if (bill.scope.filter_note.empty()) figures.estimated_gpu_hours = 0;
  Table::Row total = summary("Total", figures, bill, shape);
  total.style = Table::Style::total;
  return total;
}

}  // namespace

Table bill_table(const billing::Bill& bill, std::size_t most_rows) {
  const Shape shape = shape_of(bill);
  Table table{.columns = columns_of(bill, shape)};
  bool after_charged = false;
  for (const Kind kind : kinds_in(bill)) {
    std::vector<Table::Row> rows = rows_of(kind, most_rows, bill, shape);
    if (after_charged && !is_charged(kind)) rows.front().style = Table::Style::starts_group;
    after_charged = is_charged(kind);
    std::ranges::move(rows, std::back_inserter(table.rows));
  }
  table.rows.push_back(total_of(bill, shape));
  return table;
}

}  // namespace gputally::queries
