#include "account/chargeback/invoice.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/chargeback/invoice_rows.h"
#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::chargeback {
namespace {

// In the order of InvoiceColumn.
tables::Layout invoice_layout(const Currency& currency) {
  return {
      .columns = {{{"month", "period", "billing month", "invoice month"}},
                  {{"pool", "node pool"}},
                  {{"amount", "cost", "paid", "amount " + currency.code, "cost " + currency.code}},
                  {{"currency", "BillingCurrency", "currency code"}},
                  {{"EffectiveCost"}},
                  {{"BillingPeriodStart"}},
                  {{"ChargePeriodStart"}},
                  {{"ResourceId"}},
                  {{"ResourceName"}}}};
}

constexpr const char* kNotConverted =
    "Nothing is converted. Set \"currency\" in the config, or convert the invoice.";

bool stands_for(std::string_view sign, const Currency& currency) {
  return equal_ignoring_case(sign, currency.code) ||
         parse_amount("1 " + std::string(sign), currency).has_value();
}

Result<void> check_currency(const tables::Row& row, const Currency& currency) {
  const auto refuse = [&](InvoiceColumn column, std::string_view code) {
    return row.refuse(column,
                      fmt::format("the invoice is in {}, and the bill in {}",
                                  printable(code.substr(0, 20)), currency.code),
                      kNotConverted);
  };
  const std::string_view code = row.text(kCurrency);
  if (!code.empty() && !stands_for(code, currency)) return refuse(kCurrency, code);
  // Brackets after "amount" may also hold a word such as "net".
  const std::string_view unit = row.unit(kAmount);
  for (const std::string_view word : split(unit, " ,")) {
    const bool is_sign = word == "$" || static_cast<unsigned char>(word[0]) >= 0x80;
    if ((is_sign || parse_currency(word)) && !stands_for(word, currency))
      return refuse(kAmount, word);
  }
  return {};
}

// As in "Amounts in EUR". Only the common currencies, since AMD and ALL are codes too.
Result<void> check_title(const tables::Row& row, const Currency& currency) {
  constexpr std::string_view kCommon[] = {"USD", "EUR", "GBP", "JPY", "CNY", "INR",
                                          "CHF", "CAD", "AUD", "€",   "£",   "¥"};
  const std::vector<std::string_view> words = split(row.title(), " \t\n,;|:.\"()[]");
  const auto named = std::ranges::find_first_of(words, kCommon);
  if (named == words.end() || stands_for(*named, currency) ||
      std::ranges::count(words, currency.code) > 0) {
    return {};
  }
  return row.refuse(fmt::format("the title says that the invoice is in {}, and the bill is in {}",
                                *named, currency.code),
                    kNotConverted);
}

void add_lines(std::vector<InvoiceLine>& lines, const std::vector<InvoiceLine>& more) {
  std::map<std::string, Money> sums;
  lines.insert(lines.end(), more.begin(), more.end());
  for (const InvoiceLine& line : lines) {
    sums[line.name].nanos += line.amount.nanos;
  }
  lines.clear();
  for (const auto& [name, amount] : sums) {
    lines.push_back({name, amount});
  }
}

}  // namespace

std::vector<InvoiceLine> costliest(std::vector<InvoiceLine> lines) {
  std::ranges::sort(lines, {}, [](const InvoiceLine& line) {
    return std::pair(std::min(line.amount.nanos, -line.amount.nanos), std::string_view(line.name));
  });
  lines.resize(std::min(lines.size(), kOthersNamed));
  return lines;
}

void Invoice::add(const Invoice& more) {
  file = more.file;
  by_node = more.by_node;
  add_lines(lines, more.lines);
  other.nanos += more.other.nanos;
  other_rows += more.other_rows;
  add_lines(others, more.others);
  others = costliest(std::move(others));
}

Result<InvoiceFile> read_invoice(const std::string& path, const InvoiceReading& reading) {
  PoolRows pools(reading);
  FocusRows focus(reading);
  std::optional<bool> is_focus;
  const auto add = [&](const tables::Row& row) -> Result<void> {
    if (is_focus.value_or(row.has(kEffectiveCost)) != row.has(kEffectiveCost)) {
      return row.refuse("a FOCUS export and a table of pools are in one file", "Give only one.");
    }
    if (!is_focus.has_value()) TRY(check_title(row, reading.currency));
    is_focus = row.has(kEffectiveCost);
    TRY(check_currency(row, reading.currency));
    return *is_focus ? focus.add(row) : pools.add(row);
  };
  TRY(tables::read_table_file(path, invoice_layout(reading.currency), add));
  InvoiceFile file = is_focus.value_or(false) ? focus.finish() : TRY(pools.finish());
  if (file.months.empty()) {
    return bad_input(printable(path) + ": the invoice has no amounts",
                     "Put a row such as 2026-10,,1234.56 under the header month,pool,amount.");
  }
  for (auto& [name, invoice] : file.months) {
    invoice.file = path;
  }
  return file;
}

Result<Invoice> invoice_for(const InvoiceFile& file, Interval window, const Calendar& calendar) {
  Invoice sum;
  for (Instant start = window.start; start < window.end; start = calendar.month_of(start).end) {
    const auto month = file.months.find(month_name(start, calendar));
    if (month != file.months.end()) {
      sum.add(month->second);
      continue;
    }
    std::vector<std::string> names;
    names.reserve(file.months.size());
    for (const auto& [name, invoice] : file.months) {
      names.push_back(name);
    }
    return bad_input(
        fmt::format("{}: the invoice has nothing for {}",
                    printable(file.months.begin()->second.file), month_name(start, calendar)),
        fmt::format("It has {}. Add that month's rows, or choose another with --month.",
                    list_names(names)));
  }
  return sum;
}

std::string month_name(Instant instant, const Calendar& calendar) {
  return calendar.format(instant, "%Y-%m");
}

}  // namespace gputally::chargeback
