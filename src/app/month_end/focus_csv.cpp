// The columns and their rules are those of the FinOps Open Cost and Usage Specification, 1.2.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "app/month_end/tables.h"
#include "app/month_end/views.h"
#include "app/queries/figures_fields.h"
#include "base/render/numbers.h"

namespace gputally::month_end {
namespace {

using chargeback::Booking;
using chargeback::Entry;
using Content = render::Table::Content;

struct Cell {
  std::string column;
  std::string value;
  Content content = Content::text;
};

// FOCUS times have no fractions of a second.
std::string focus_time(Instant instant) {
  return rfc3339(floor_to(instant, kSecond));
}

// Readers that guess a column's type need the point to see a decimal.
std::string decimal(const std::string& number) {
  return number.empty() || number.contains('.') ? number : number + ".0";
}

// "label:cost-center" gives "x_LabelCostCenter".
std::string custom_column(std::string_view field) {
  std::string name = "x_";
  bool starts_word = true;
  for (const char byte : field) {
    const auto letter = static_cast<unsigned char>(byte);
    if (std::isalnum(letter) != 0)
      name += starts_word ? static_cast<char>(std::toupper(letter)) : byte;
    starts_word = std::isalnum(letter) == 0;
  }
  return name;
}

// The row's day, the month that it corrects, or the window.
Interval charge_period(const Entry& row, const billing::Bill& bill) {
  const Calendar& calendar = bill.scope.calendar;
  const auto day = std::ranges::find(bill.by, "day") - bill.by.begin();
  const Interval whole = row.corrects.empty()
                             ? bill.scope.window
                             : calendar.parse_month(row.corrects).value_or(bill.scope.window);
  if (day == std::ssize(bill.by)) return whole;
  const Result<Instant> start = calendar.parse_time(row.key[day]);
  return start ? calendar.day_of(*start).clipped(whole) : whole;
}

std::string description_of(const Entry& row, const Shown& shown) {
  const std::string what = row.is_held() ? fmt::format("GPU time of kind {}", row.line_name())
                                         : "The platform's line " + platform_line_name(row);
  const std::string label = shown.account->simulated ? "Simulated: " : "";
  if (row.corrects.empty()) return label + what;
  return fmt::format("{}{}, adjusted for {}", label, what, row.reason);
}

std::vector<Cell> cells_of(const Entry& row, const Shown& shown) {
  const billing::Scope& scope = shown.bill.scope;
  const auto money = [&](Money amount) {
    return decimal(to_decimal(amount, scope.currency.minor_digits));
  };
  const bool usage = row.booking == Booking::usage;
  const Interval period = charge_period(row, shown.bill);
  const std::string hours =
      usage ? decimal(render::plain(records::gpu_hours(row.time), queries::kHourDigits)) : "";
  const std::string cost = money(*row.total());
  std::vector<Cell> cells = {
      {"BilledCost", cost, Content::number},
      {"BillingAccountId", "gputally"},
      {"BillingAccountName", "GPU fleet"},
      {"BillingCurrency", scope.currency.code},
      {"BillingPeriodStart", focus_time(scope.calendar.month_of(scope.window.start).start)},
      {"BillingPeriodEnd", focus_time(scope.calendar.month_of(scope.window.end - Duration{1}).end)},
      {"ChargeCategory", usage ? "Usage" : "Adjustment"},
      {"ChargeClass", row.corrects.empty() ? "" : "Correction"},
      {"ChargeDescription", description_of(row, shown)},
      {"ChargeFrequency", usage ? "Usage-Based" : "One-Time"},
      {"ChargePeriodStart", focus_time(period.start)},
      {"ChargePeriodEnd", focus_time(period.end)},
      {"ConsumedQuantity", hours, Content::number},
      {"ConsumedUnit", usage ? "GPU-Hours" : ""},
      {"ContractedCost", cost, Content::number},
      {"EffectiveCost", cost, Content::number},
      {"InvoiceId", shown.account->closure ? "gputally-" + shown.account->closure->month : ""},
      {"InvoiceIssuerName", "gputally"},
      {"ListCost", cost, Content::number},
      {"PricingQuantity", hours, Content::number},
      {"PricingUnit", usage ? "GPU-Hours" : ""},
      {"ProviderName", "gputally"},
      {"PublisherName", "gputally"},
      {"ServiceCategory", "Compute"},
      {"ServiceName", "Kubernetes GPUs"},
      {"ServiceSubcategory", "Containers"},
      {"x_Kind", std::string(row.kind_name())},
      {"x_DirectCost", money(*row.cost), Content::number},
      {"x_SpreadCost", money(row.spread), Content::number}};
  for (std::size_t field = 0; field < shown.bill.by.size(); ++field) {
    cells.push_back({custom_column(shown.bill.by[field]), row.key[field]});
  }
  return cells;
}

}  // namespace

Result<std::string> focus_csv(const Shown& shown) {
  if (!std::ranges::all_of(shown.rows, [](const Entry& row) { return row.cost.has_value(); })) {
    return bad_input("--format focus: some cards have no price, and FOCUS has no unknown cost",
                     "Add --price or --config. Without --format, the report names those cards.");
  }
  Entry blank;
  blank.key.resize(shown.bill.by.size());
  render::Table table;
  for (const Cell& cell : cells_of(blank, shown)) {
    table.columns.push_back({cell.column, cell.content});
  }
  for (const Entry& row : shown.rows) {
    std::vector<std::string>& values = table.rows.emplace_back().cells;
    for (Cell& cell : cells_of(row, shown)) {
      values.push_back(std::move(cell.value));
    }
  }
  return render::to_csv(table);
}

}  // namespace gputally::month_end
