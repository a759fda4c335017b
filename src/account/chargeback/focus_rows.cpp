#include <algorithm>
#include <charconv>

#include "account/chargeback/invoice_rows.h"
#include "base/core/text.h"

namespace gputally::chargeback {
namespace {

using billing::Fine;
using billing::kFinePerNano;

// These bound the memory that a file of any length takes.
constexpr std::size_t kMostOthersKept = 20'000;
constexpr std::size_t kLongestName = 300;
constexpr std::size_t kMostTimesKept = 10'000;

// "-0.00000000123" or "1.5E-7", as programs write them: exactly, to 18 places. Nothing for any
// other spelling, or for a trillion or more.
std::optional<Fine> plain_decimal(std::string_view text) {
  constexpr int kFineDigits = 18;
  constexpr double kTrillion = 1e12;
  const std::optional<double> rough = parse_number(text);
  if (!rough || *rough >= kTrillion || *rough <= -kTrillion) return std::nullopt;
  if (*rough == 0) return 0;

  const std::string_view digits = text.substr(0, text.find_first_of("eE"));
  std::string_view power = text.substr(std::min(digits.size() + 1, text.size()));
  if (power.starts_with('+')) power.remove_prefix(1);
  int exponent = 0;
  std::from_chars(power.begin(), power.end(), exponent);
  const std::size_t first = digits.find_first_not_of("+-");
  const auto whole_digits = static_cast<int>(std::min(digits.find('.'), digits.size()) - first);

  Fine value = 0;
  int wanted = whole_digits + exponent + kFineDigits;
  for (const char digit : digits.substr(first)) {
    if (digit != '.' && wanted-- > 0) value = (value * 10) + (digit - '0');
  }
  for (; wanted > 0; --wanted) {
    value *= 10;
  }
  return *rough < 0 ? -value : value;
}

Result<Fine> cost_in(const tables::Row& row, const Currency& currency) {
  if (const auto cost = plain_decimal(row.text(kEffectiveCost))) return *cost;
  // It has been through a spreadsheet.
  return TRY(row.amount(kEffectiveCost, currency)).nanos * kFinePerNano;
}

// Cut short, since rounding twice could carry just under half a cent up to a whole one.
Money in_nanos(Fine amount) {
  return {amount / kFinePerNano};
}

std::vector<InvoiceLine> lines_of(const std::unordered_map<std::string, Fine>& sums) {
  std::vector<InvoiceLine> lines;
  lines.reserve(sums.size());
  for (const auto& [name, amount] : sums) {
    lines.push_back({name, in_nanos(amount)});
  }
  return lines;
}

}  // namespace

Result<FocusRows::Month*> FocusRows::month_of(const tables::Row& row) {
  const bool billing_period = row.has(kBillingPeriodStart);
  const InvoiceColumn column = billing_period ? kBillingPeriodStart : kChargePeriodStart;
  const auto known = months_by_cell_.find(row.text(column));
  if (known != months_by_cell_.end()) return known->second;

  const Calendar utc;
  const Instant start = TRY(row.time(column, utc));
  // A billing period starts on the first, in a zone that may be ahead of UTC.
  const std::string name =
      billing_period ? month_name(start + kDay, utc) : month_name(start, reading_->calendar);
  whole_months_ = whole_months_ && billing_period;
  if (months_by_cell_.size() >= kMostTimesKept) months_by_cell_.clear();
  return months_by_cell_.emplace(row.text(column), &months_[name]).first->second;
}

// The sum is exact. Past the limit only the costliest names are kept, which may understate theirs.
void FocusRows::add_other(Month& month, std::string_view resource, Fine cost) {
  month.other += cost;
  ++month.other_rows;
  const auto [sum, is_new] =
      month.others.try_emplace(std::string(resource.substr(0, kLongestName)));
  sum->second += cost;
  if (!is_new || ++others_kept_ < kMostOthersKept) return;
  others_kept_ = 0;
  for (auto& [name, one] : months_) {
    const std::vector<InvoiceLine> kept = costliest(lines_of(one.others));
    one.others = {};
    for (const InvoiceLine& line : kept) {
      one.others.emplace(line.name, line.amount.nanos * kFinePerNano);
    }
  }
}

Result<void> FocusRows::add(const tables::Row& row) {
  if (!row.has(kResourceId) || !(row.has(kBillingPeriodStart) || row.has(kChargePeriodStart))) {
    return row.refuse(row.has(kResourceId) ? kBillingPeriodStart : kResourceId,
                      "the header lacks it",
                      "Export the FOCUS data with resource IDs and billing periods.");
  }
  Month& month = *TRY(month_of(row));
  const Fine cost = TRY(cost_in(row, reading_->currency));
  const std::string_view resource = row.text(kResourceId);
  if (const std::string* node = nodes_.find(resource, row.text(kResourceName))) {
    month.nodes[node] += cost;
  } else {
    add_other(month, resource, cost);
  }
  return {};
}

InvoiceFile FocusRows::finish() const {
  InvoiceFile file{.whole_months = whole_months_};
  for (const auto& [name, month] : months_) {
    Invoice& invoice = file.months[name];
    invoice = {.by_node = true,
               .other = in_nanos(month.other),
               .other_rows = month.other_rows,
               .others = costliest(lines_of(month.others))};
    for (const auto& [provider_id, cost] : month.nodes) {
      invoice.lines.push_back({*provider_id, in_nanos(cost)});
    }
    std::ranges::sort(invoice.lines, {}, &InvoiceLine::name);
  }
  return file;
}

}  // namespace gputally::chargeback
