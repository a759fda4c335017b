#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/text.h"
#include "base/tables/table.h"

namespace gputally::tables {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kMarks = ".,";
constexpr std::size_t kNowhere = std::string_view::npos;

std::string quoted(std::string_view cell) {
  constexpr std::size_t kShown = 60;
  return fmt::format("\"{}{}\"", printable(cell.substr(0, kShown)),
                     cell.size() > kShown ? "..." : "");
}

// As in "1,234": its one mark could part decimals or thousands.
bool reads_both_ways(std::string_view digits) {
  const std::size_t mark = digits.find_first_not_of(kDigits);
  return mark >= 1 && mark <= 3 && digits.size() == mark + 4 && digits[0] != '0' &&
         kMarks.contains(digits[mark]) && digits.find_first_not_of(kDigits, mark + 1) == kNowhere;
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

bool take_minus(std::string_view& text) {
  return take(text, "-") || take(text, "−");
}

// Removes the brackets around an amount's digits, or one minus beside them, if it has either.
bool remove_credit_sign(std::string& amount) {
  const std::size_t first = amount.find_first_of(kDigits);
  const std::size_t last = amount.find_last_of(kDigits);
  if (first == kNowhere) return false;
  const std::size_t opening = amount.find('(');
  const std::size_t closing = amount.find(')', last);
  if (opening < first && closing != kNowhere) {
    amount.erase(closing, 1).erase(opening, 1);
    return true;
  }
  for (const std::string_view minus : {"-", "−"}) {
    const std::size_t place = amount.find(minus);
    // "12,-" is twelve, with no cents.
    if (place == kNowhere || (place > first && place != last + 1)) continue;
    amount.erase(place, minus.size());
    return true;
  }
  return false;
}

std::string_view without_spaces(std::string_view unit) {
  while (take(unit, " ") || take(unit, "\u00a0") || take(unit, "\u202f")) {
  }
  return unit;
}

// Money's reader knows the ways in which people group digits.
std::optional<double> grouped_number(const std::string& digits) {
  if (digits.find_first_of("0123456789.,") != 0) return std::nullopt;
  const Result<Money> amount = parse_amount(digits, Currency{});
  return amount ? std::optional(amount->approximate()) : std::nullopt;
}

}  // namespace

std::string_view Row::text(std::size_t column) const {
  const std::optional<std::size_t> place = header_.places[column];
  return place ? trimmed(cells_[*place]) : std::string_view();
}

bool Row::stops_in(std::size_t column) const {
  return unended_ && header_.places[column] == header_.width - 1;
}

// Returns digits that can be read in only one way.
Result<std::string> Row::settle_marks(std::size_t column, std::string_view digits,
                                      bool whole) const {
  std::string settled(digits);
  const std::size_t last = digits.find_last_of(kMarks);
  if (last == kNowhere) return settled;
  const char mark = digits[last];
  if (!reads_both_ways(digits)) {
    if (digits.find(mark) == last) decimal_mark_ = mark;
    return settled;
  }
  // Spreadsheets use semicolons where a point parts thousands.
  const bool plain_point = mark == '.' && header_.delimiter != ';';
  if (!whole && decimal_mark_ == 0 && !plain_point) {
    return refuse(
        column,
        fmt::format("{} could be {}.{} or {}{}", quoted(digits), digits.substr(0, last),
                    digits.substr(last + 1), digits.substr(0, last), digits.substr(last + 1)),
        "Save it with no mark between thousands, or with two or four decimals.");
  }
  const bool decimal = !whole && (decimal_mark_ == 0 || decimal_mark_ == mark);
  return settled.replace(last, 1, decimal ? "." : "");
}

Result<Quantity> Row::read_quantity(std::size_t column, bool whole) const {
  std::string_view cell = text(column);
  const bool negative = take_minus(cell);
  if (!negative) take(cell, "+");
  const std::size_t end = cell.find_last_of("0123456789.") + 1;
  const std::string_view unit = without_spaces(cell.substr(end));
  std::string digits = TRY(settle_marks(column, cell.substr(0, end), whole));

  std::optional<double> value = parse_number(digits);
  if (!value) value = grouped_number(digits);
  if (!value && digits.contains(',')) {
    // More decimals than money has, or an exponent.
    value = parse_number(digits.replace(digits.find(','), 1, "."));
  }
  if (!value || std::signbit(*value)) {
    return refuse(column, quoted(text(column)) + " is not a number", "Write one such as 1234.5.");
  }
  return Quantity{negative ? -*value : *value,
                  unit.empty() ? std::string_view(header_.units[column]) : unit};
}

Result<Quantity> Row::quantity(std::size_t column) const {
  return read_quantity(column, false);
}

Result<Quantity> Row::whole_quantity(std::size_t column) const {
  return read_quantity(column, true);
}

Result<double> Row::number(std::size_t column) const {
  const Quantity read = TRY(quantity(column));
  if (read.unit == header_.units[column]) return read.value;
  return refuse(column, quoted(text(column)) + " is not a number", "Write the number alone.");
}

Result<Money> Row::amount(std::size_t column, const Currency& currency) const {
  std::string settled(text(column));
  const bool negative = remove_credit_sign(settled);
  if (const std::size_t first = settled.find_first_of(kDigits); first != kNowhere) {
    const std::size_t length = settled.find_last_of(kDigits) + 1 - first;
    const std::string digits = TRY(settle_marks(column, settled.substr(first, length), false));
    settled.replace(first, length, digits);
  }
  const Result<Money> read = parse_amount(settled, currency);
  if (!read) return refuse(column, read.error().message, read.error().hint);
  return Money{negative ? -read->nanos : read->nanos};
}

Result<Instant> Row::time(std::size_t column, const Calendar& calendar) const {
  const std::string_view cell = text(column);
  // Finding a date's form is slow, so "... HH:MM:SS.mmm" is read as a known minute and seconds.
  const std::size_t colon = cell.find(':');
  if (colon != kNowhere && cell.size() > colon + 5 && cell[colon + 3] == ':') {
    const std::string_view minute = cell.substr(0, colon + 3);
    const double seconds = parse_number(cell.substr(colon + 4)).value_or(-1);
    if (minute != minute_.text || calendar.zone_name() != minute_.zone) {
      if (const Result<Instant> start = calendar.parse_time(minute)) {
        minute_ = {std::string(minute), calendar.zone_name(), *start};
      }
    }
    if (minute == minute_.text && seconds >= 0 && seconds < 60) {
      return minute_.start + Duration{std::llround(seconds * 1000)};
    }
  }
  const Result<Instant> read = calendar.parse_time(printable(cell.substr(0, 100)));
  if (!read) return refuse(column, read.error().message, read.error().hint);
  return read;
}

std::unexpected<Error> Row::refuse(std::string_view cause, std::string hint) const {
  return bad_input(fmt::format("{}:{}: {}", place_, line_, cause), std::move(hint));
}

std::unexpected<Error> Row::refuse(std::size_t column, std::string_view cause,
                                   std::string hint) const {
  return refuse(fmt::format("column {}: {}", layout_->columns[column].names.front(), cause),
                std::move(hint));
}

}  // namespace gputally::tables
