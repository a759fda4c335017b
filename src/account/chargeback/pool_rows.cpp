#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "account/chargeback/invoice_rows.h"
#include "base/core/text.h"
#include "base/tables/totals.h"

namespace gputally::chargeback {
namespace {

using tables::says_total;

// A spreadsheet shows a typed month as "Oct-2026" or "10.2026", or makes a date of it.
std::optional<Instant> start_of(std::string text, const Calendar& calendar) {
  const bool bare_digits = text.size() == 6 && parse_number(text);
  if (bare_digits) text.insert(4, "-");
  for (const char mark : {'-', ' ', '/'}) {
    std::ranges::replace_if(
        text, [](char one) { return std::string_view("-./ ").contains(one); }, mark);
    if (const Result<Interval> month = calendar.parse_month(text)) return month->start;
  }
  return std::nullopt;
}

}  // namespace

Result<Money> PoolRows::amount_in(const tables::Row& row) const {
  const std::string_view cell = row.text(kAmount);
  if (cell.empty()) return row.refuse(kAmount, "the cell is empty", "Write an amount, or 0.");
  const Money amount = TRY(row.amount(kAmount, reading_->currency));
  // Nobody is invoiced tenths of a cent, so "1.234" is likelier to be in thousands.
  const std::size_t point = cell.rfind('.');
  const bool in_doubt = point != std::string_view::npos && reading_->currency.minor_digits != 3 &&
                        cell.find_last_of("0123456789") == point + 3 &&
                        std::abs(amount.approximate()) >= 1 &&
                        std::abs(amount.approximate()) < 1000;
  if (!in_doubt) return amount;
  return row.refuse(kAmount, fmt::format("\"{}\" could be in thousands", printable(cell)),
                    "Save it with no mark between thousands, or with two decimals.");
}

Result<std::string> PoolRows::month_in(const tables::Row& row) const {
  // A month is a name here. In the bill's zone, midnight in UTC could slip into the month before.
  const Calendar calendar;
  const std::string cell = printable(row.text(kMonth).substr(0, 60));
  if (const auto start = start_of(cell, calendar)) return month_name(*start, calendar);
  const Result<Instant> date = calendar.parse_time(cell);
  const auto year_first = start_of(cell.substr(0, 7), calendar);
  if (date) return month_name(year_first.value_or(*date), calendar);
  const bool swappable = date.error().message.contains("could be");
  return row.refuse(kMonth,
                    swappable ? date.error().message : fmt::format("\"{}\" is not a month", cell),
                    "Write it as 2026-10 or Oct 2026, on every row.");
}

void PoolRows::add_total(const tables::Row& row, Money amount) {
  const std::string cause = fmt::format("\"{}\" stands as a total, and is not the sum of the rows",
                                        printable(row.text(kAmount)));
  totals_.push_back({.amount = amount,
                     .since_last_total = std::exchange(since_last_total_, {}),
                     .month = month_in(row).value_or(""),
                     .if_wrong = row.refuse(kAmount, cause,
                                            "Check for a missing row, and give every charge its "
                                            "month. The total row may be left out.")
                                     .error()});
}

Result<void> PoolRows::add(const tables::Row& row) {
  for (const InvoiceColumn column : {kMonth, kAmount}) {
    if (row.has(column)) continue;
    return row.refuse(
        column, "the header lacks it",
        "An invoice has month, pool and amount, or is a FOCUS export with EffectiveCost.");
  }
  if (++rows_ > kMostPoolRows) {
    return row.refuse(fmt::format("there are over {} rows", kMostPoolRows),
                      "Sum them by month and pool first.");
  }
  const std::string pool(row.text(kPool));
  const bool unlabelled = pool.empty() && row.text(kMonth).empty();
  // A note under the table.
  if (pool.empty() && row.text(kAmount).empty() && !month_in(row)) return {};
  const Money amount = TRY(amount_in(row));
  if (unlabelled || says_total(row.text(kMonth)) || says_total(pool)) {
    add_total(row, amount);
    return {};
  }

  Month& month = months_[TRY(month_in(row))];
  month.pools[pool].nanos += amount.nanos;
  since_last_total_.nanos += amount.nanos;
  if (!pool.empty()) {
    ++month.named_rows;
    return {};
  }
  month.if_unnamed_is_total =
      row.refuse(kPool, "the cell is empty, and the amount is the sum of the month's other rows",
                 "If it is a total, write Total here. If it is a charge, name its pool.")
          .error();
  return {};
}

// Of every month, where none is named.
Money PoolRows::sum_of(const std::string& month) const {
  Money sum;
  for (const auto& [name, own] : months_) {
    if (!month.empty() && name != month) continue;
    for (const auto& [pool, amount] : own.pools) {
      sum.nanos += amount.nanos;
    }
  }
  return sum;
}

Result<InvoiceFile> PoolRows::finish() const {
  const Currency& currency = reading_->currency;
  const auto shown = [&](Money amount) { return to_decimal(amount, currency.minor_digits); };
  const Money all = sum_of("");
  for (const Total& total : totals_) {
    const Money sum = total.month.empty() ? all : sum_of(total.month);
    const std::string stated = shown(total.amount);
    if (stated == shown(sum) || stated == shown(all) || stated == shown(total.since_last_total))
      continue;
    Error error = total.if_wrong;
    error.message += ", which is " + shown(sum);
    return std::unexpected(error);
  }
  InvoiceFile file;
  for (const auto& [name, month] : months_) {
    if (month.if_unnamed_is_total && month.named_rows > 1 && sum_of(name) != Money{} &&
        month.pools.at("").nanos * 2 == sum_of(name).nanos) {
      return std::unexpected(*month.if_unnamed_is_total);
    }
    for (const auto& [pool, amount] : month.pools) {
      file.months[name].lines.push_back({pool, amount});
    }
  }
  return file;
}

}  // namespace gputally::chargeback
