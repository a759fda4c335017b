#include "base/render/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gputally::render {
namespace {

// Sums of doubles miss 0 and 1 by about this much, which must not read as "<1%" or ">99%".
constexpr double kNoise = 1e-9;

std::string with_separators(std::string decimal) {
  const std::size_t first_digit = decimal.starts_with('-') ? 1 : 0;
  std::size_t group_end = std::min(decimal.find('.'), decimal.size());
  while (group_end > first_digit + 3) {
    group_end -= 3;
    decimal.insert(group_end, ",");
  }
  return decimal;
}

double last_place(int digits) {
  return std::pow(10.0, -digits);
}

}  // namespace

std::string number(std::optional<double> value, int digits) {
  if (!value) return std::string(kUnknown);
  if (*value > kNoise && *value <= last_place(digits) / 2) {
    return fmt::format("<{:.{}f}", last_place(digits), digits);
  }
  return with_separators(fmt::format("{:.{}f}", *value, digits));
}

std::string percent(std::optional<double> fraction, int digits) {
  if (!fraction) return std::string(kUnknown);
  const double short_of_all = 100 * (1 - *fraction);
  if (short_of_all > 100 * kNoise && short_of_all <= last_place(digits) / 2) {
    return fmt::format(">{:.{}f}%", 100 - last_place(digits), digits);
  }
  return number(100 * *fraction, digits) + "%";
}

std::string amount(std::optional<Money> money, int digits) {
  return money ? with_separators(to_decimal(*money, digits)) : std::string(kUnknown);
}

std::string amount(std::optional<Money> money, const Currency& currency) {
  if (!money) return std::string(kUnknown);
  return amount(money, currency.minor_digits) + " " + currency.code;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_separators(std::to_string(count)), noun,
                     count == 1 ? "" : "s");
}

std::string plain(std::optional<double> value, int most_digits) {
  if (!value) return {};
  std::string text = fmt::format("{:.{}f}", *value, most_digits);
  if (most_digits > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace gputally::render
