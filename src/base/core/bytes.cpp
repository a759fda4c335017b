#include "base/core/bytes.h"

#include <fmt/core.h>

#include <cmath>

#include "base/core/text.h"

namespace gputally {
namespace {

constexpr std::string_view kPrefixes = "kmgtp";
constexpr std::string_view kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB"};
constexpr double kMostBytes = 1e18;

std::optional<double> bytes_in(std::string_view unit) {
  const std::string letters = lower_case(unit);
  if (letters == "b") return 1;
  const std::size_t prefix = kPrefixes.find(letters.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  const std::string rest = letters.substr(1);
  if (rest.empty() || rest == "b") return std::pow(1000, prefix + 1);
  if (rest == "i" || rest == "ib") return std::pow(1024, prefix + 1);
  return std::nullopt;
}

}  // namespace

Result<double> parse_bytes(std::string_view text) {
  constexpr std::size_t kLongestShown = 60;
  text = trimmed(text);
  const std::string shown = printable(text.substr(0, kLongestShown));
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view unit = trimmed(text.substr(digits.size()));
  const std::optional<double> number = parse_number(digits);
  if (number && unit.empty()) {
    return bad_input(fmt::format("\"{}\" has no unit", shown),
                     fmt::format("Write {0}GB, {0}GiB or {0}MiB.", shown));
  }
  const std::optional<double> factor = number ? bytes_in(unit) : std::nullopt;
  if (!number || !factor || *number * *factor > kMostBytes) {
    return bad_input(fmt::format("\"{}\" is not a size", shown),
                     "Write a number and a unit, such as 70GB, 1.5 GiB or 500Mi.");
  }
  return *number * *factor;
}

std::string format_bytes(double bytes) {
  std::size_t unit = 0;
  // What would round to 1000 belongs to the next unit.
  while (std::abs(bytes) >= 999.5 && unit + 1 < std::size(kUnits)) {
    bytes /= 1000;
    ++unit;
  }
  const double steps = std::abs(bytes) < 100 && unit > 0 ? 10 : 1;
  return fmt::format("{} {}", std::round(bytes * steps) / steps, kUnits[unit]);
}

}  // namespace gputally
