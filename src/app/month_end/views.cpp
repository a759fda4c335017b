#include "app/month_end/views.h"

#include "app/month_end/tables.h"
#include "app/queries/bill_views.h"
#include "app/queries/figures_fields.h"
#include "base/render/numbers.h"
#include "month_end_templates.h"

namespace gputally::month_end {
namespace {

using queries::Format;
using Content = render::Table::Content;

queries::BillExtras extras_of(const Shown& shown) {
  return {.notices = notices_of(*shown.account), .lines = lines_table(shown)};
}

std::string account_text(const Shown& shown) {
  std::string text = queries::bill_text(shown.bill, options_of(*shown.account), extras_of(shown));
  for (const Section& section : sections_of(shown)) {
    text += "\n" + render::wrap(section.lede, section.title + ": ");
    if (!section.table.rows.empty()) text += "\n" + render::to_text(section.table);
  }
  return text;
}

std::string account_page(const Shown& shown, const render::Markup& waste) {
  render::Markup sections = sections_html(sections_of(shown));
  sections.html += waste.html;
  return queries::bill_page(shown.bill, options_of(*shown.account), sections, extras_of(shown));
}

// The bill's own columns come first, in their usual places.
std::string account_csv(const Shown& shown) {
  render::Table table = queries::bill_records(shown.with_every_row(), options_of(*shown.account));
  table.columns.insert(table.columns.end(), {{"direct_cost", Content::number},
                                             {"spread_cost", Content::number},
                                             {"invoice_pool"},
                                             {"corrects"},
                                             {"corrected_kind"},
                                             {"corrected_gpu_hours", Content::number},
                                             {"reason"}});
  const int digits = shown.bill.scope.currency.minor_digits;
  for (std::size_t i = 0; i < shown.rows.size(); ++i) {
    const chargeback::Entry& row = shown.rows[i];
    const bool adjusts = !row.corrects.empty();
    std::vector<std::string>& cells = table.rows[i].cells;
    cells.front() = row.kind_name();
    cells.insert(cells.end(),
                 {row.cost ? to_decimal(*row.cost, digits) : "", to_decimal(row.spread, digits),
                  row.booking == chargeback::Booking::unmatched ? "(no node)" : row.invoiced_as,
                  row.corrects, std::string(adjusts ? row.line_name() : ""),
                  adjusts ? render::plain(records::gpu_hours(row.time), queries::kHourDigits) : "",
                  row.reason});
  }
  return render::to_csv(table);
}

}  // namespace

render::Markup sections_html(const std::vector<Section>& sections) {
  render::Fields::List list;
  for (const Section& section : sections) {
    const bool has_rows = !section.table.rows.empty();
    list.push_back({{"title", section.title},
                    {"lede", section.lede},
                    {"table", has_rows ? render::to_html(section.table) : render::Markup{}}});
  }
  return render::fill(templates::sections_html, {{"sections", std::move(list)}});
}

std::string view(const Shown& shown, Format format, const render::Markup& waste) {
  switch (format) {
    case Format::json:
      return account_json(shown);
    case Format::csv:
      return account_csv(shown);
    case Format::html:
      return account_page(shown, waste);
    case Format::table:
      break;
  }
  return account_text(shown);
}

std::string view(const billing::Explanation& explanation, const chargeback::Account& closed,
                 Format format) {
  if (format == Format::json) return explanation_json(explanation, closed);
  std::string text = queries::view(explanation, format, options_of(closed));
  if (format == Format::csv) return text;
  const std::string note = notices_of(closed).front().text +
                           " These are direct costs, without anything spread or adjusted.";
  return render::wrap(note, "CLOSED: ") + "\n" + text;
}

}  // namespace gputally::month_end
