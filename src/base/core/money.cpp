#include "base/core/money.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/core/text.h"

namespace gputally {
namespace {

// ISO 4217 codes, by the digits of their minor unit.
constexpr std::string_view kWholeUnits =
    "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF";
constexpr std::string_view kThousandths = "BHD IQD JOD KWD LYD OMR TND";
constexpr std::string_view kHundredths =
    "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BRL BSD BTN BWP BYN BZD "
    "CAD CDF CHF CNY COP CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD "
    "GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD "
    "MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK PHP "
    "PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS "
    "TMT TOP TRY TTD TWD TZS UAH USD UYU UZS VED VES WST XCD XCG YER ZAR ZMW ZWG";

constexpr int kNanoDigits = 9;

std::int64_t power_of_ten(int exponent) {
  std::int64_t power = 1;
  for (int i = 0; i < exponent; ++i)
    power *= 10;
  return power;
}

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMostWholeDigits = 12;

bool all_digits(std::string_view text) {
  return text.find_first_not_of(kDigits) == std::string_view::npos;
}

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (auto at = text.find(old_part); at != std::string::npos; at = text.find(old_part, at + 1)) {
    text.replace(at, old_part.size(), new_part);
  }
  return text;
}

// Whether `sign`, which stood beside a number, can mean `currency`.
bool stands_for(std::string_view sign, const Currency& currency) {
  struct Sign {
    std::string_view text;
    std::string_view codes;
  };
  constexpr Sign kSigns[] = {{"$", "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP"},
                             {"US$", "USD"},
                             {"€", "EUR"},
                             {"£", "GBP"},
                             {"¥", "JPY CNY"},
                             {"₹", "INR"},
                             {"₩", "KRW"}};
  if (sign.empty() || equal_ignoring_case(sign, currency.code)) return true;
  return std::ranges::any_of(kSigns, [&](const Sign& known) {
    return known.text == sign && known.codes.contains(currency.code);
  });
}

// The digits of "1,234,567" or "12 34 567", if one mark parts them into plausible groups.
std::optional<std::string> ungrouped(std::string_view whole) {
  if (all_digits(whole)) return std::string(whole);
  const std::size_t first = whole.find_first_not_of(kDigits);
  if (first == 0 || first > 3 || whole.starts_with('0')) return std::nullopt;
  const char mark = whole[first];
  std::string digits(whole.substr(0, first));
  for (std::string_view rest = whole.substr(first); !rest.empty();) {
    const std::string_view group = rest.substr(1, rest.find(mark, 1) - 1);
    rest.remove_prefix(group.size() + 1);
    const bool sized = group.size() == 3 || (group.size() == 2 && !rest.empty());
    if (!sized || !all_digits(group)) return std::nullopt;
    digits += group;
  }
  return digits;
}

// Reads digits with marks of decimals and thousands between them.
Result<Money> parse_digits(std::string_view number) {
  std::size_t point = number.find_last_of(".,");
  // A mark that comes twice parts thousands.
  if (point != std::string_view::npos && number.find(number[point]) != point) point = number.size();
  point = std::min(point, number.size());
  const std::string_view before = number.substr(0, point);
  std::string fraction(number.substr(std::min(point + 1, number.size())));
  const auto whole = ungrouped(before);
  if (!whole || !all_digits(fraction) || (whole->empty() && fraction.empty())) {
    return bad_input("is not an amount", "Write a number such as 4.00.");
  }
  if (fraction.size() == 3 && number[point] == ',' && all_digits(before) && ungrouped(number)) {
    return bad_input(fmt::format("could be {0}.{1} or {0}{1}", before, fraction),
                     "Write a decimal point, and no mark between thousands.");
  }
  if (whole->size() > kMostWholeDigits) {
    return bad_input("is too large", "Amounts must be below a trillion.");
  }
  if (fraction.find_first_not_of('0', kNanoDigits) != std::string::npos) {
    return bad_input("has more than 9 decimals", "Round it to 9 decimals.");
  }
  fraction.resize(kNanoDigits, '0');
  Money amount;
  for (const char digit : *whole + fraction) {
    amount.nanos = (amount.nanos * 10) + (digit - '0');
  }
  return amount;
}

Result<Money> parse_with_sign(const std::string& text, const Currency& currency) {
  const std::size_t first = text.find_first_of("0123456789.,");
  const std::size_t last = text.find_last_of("0123456789.,");
  if (text.find_first_of(kDigits) == std::string::npos) {
    return bad_input("is not an amount", "Write a number such as 4.00.");
  }
  const std::string_view number = std::string_view(text).substr(first, last - first + 1);
  const std::string around = text.substr(0, first) + text.substr(last + 1);
  if (around.contains('-') || around.contains("−") || around.starts_with('(')) {
    return bad_input("is negative", "A price must be zero or more.");
  }
  if (number.find_first_not_of("0123456789.,'_ ") != std::string_view::npos) {
    return bad_input("is not an amount", "Write a plain number such as 4.00.");
  }
  if (!stands_for(trimmed(replaced(around, "+", "")), currency)) {
    return bad_input(fmt::format("is not an amount in {}", currency.code),
                     "Write the number alone. The currency is set by \"currency\" in the config.");
  }
  return parse_digits(number);
}

}  // namespace

Result<Money> parse_amount(std::string_view text, const Currency& currency) {
  constexpr std::size_t kLongest = 64;
  const std::string shown = printable(text.substr(0, kLongest));
  if (text.size() > kLongest) {
    return bad_input(fmt::format("\"{}...\" is too long for an amount", shown),
                     "Write a number such as 4.00.");
  }
  // Spreadsheets part thousands and signs with no-break spaces.
  const std::string spaced = replaced(replaced(std::string(text), "\u00a0", " "), "\u202f", " ");
  Result<Money> amount = parse_with_sign(std::string(trimmed(spaced)), currency);
  if (amount) return amount;
  return bad_input(fmt::format("\"{}\" {}", shown, amount.error().message), amount.error().hint);
}

Result<Currency> parse_currency(std::string_view code) {
  std::string upper(code);
  for (char& c : upper)
    c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (upper.size() == 3 && !upper.contains(' ')) {
    if (kHundredths.contains(upper)) return Currency{upper, 2};
    if (kWholeUnits.contains(upper)) return Currency{upper, 0};
    if (kThousandths.contains(upper)) return Currency{upper, 3};
  }
  return bad_input(fmt::format("\"{}\" is not a currency code", code),
                   "Use three letters from ISO 4217, such as USD, EUR or JPY.");
}

std::string to_decimal(Money amount, int digits) {
  digits = std::clamp(digits, 0, kNanoDigits);
  const std::int64_t step = power_of_ten(kNanoDigits - digits);
  const std::int64_t scale = power_of_ten(digits);
  // A credit rounds as the charge that it cancels does.
  const __int128 size = amount.nanos < 0 ? -amount.nanos : amount.nanos;
  const __int128 steps = (size + (step / 2)) / step;
  const std::string_view sign = amount.nanos < 0 && steps != 0 ? "-" : "";
  if (digits == 0) return fmt::format("{}{}", sign, steps);
  return fmt::format("{}{}.{:0{}}", sign, steps / scale, steps % scale, digits);
}

std::string format_price(Money price, const Currency& currency) {
  int digits = currency.minor_digits;
  while (price.nanos % power_of_ten(kNanoDigits - digits) != 0) {
    ++digits;
  }
  return fmt::format("{} {}", to_decimal(price, digits), currency.code);
}

}  // namespace gputally
