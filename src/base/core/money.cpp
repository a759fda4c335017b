#include "base/core/money.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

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
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

}  // namespace

Result<Currency> parse_currency(std::string_view code) {
  std::string upper(code);
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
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

}  // namespace gputally
