#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "account/token_prices/model_price.h"
#include "base/core/error.h"

// What the readers of the two public files share.
namespace gputally::token_prices {

using Json = nlohmann::json;

inline constexpr const char* kDownloadAgain = "Correct the entry, or download the file again.";

inline Result<Json> parse_json(std::string_view text, const std::string& path) {
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const bool cut_short = error.byte > text.size();
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    return bad_input(
        fmt::format("{}:{}: the JSON is {}", path, line, cut_short ? "cut short" : "not valid"),
        "Correct it, or download the file again.");
  } catch (const Json::out_of_range&) {
    return bad_input(path + ": a number is too large", kDownloadAgain);
  }
}

// Null where `object` has no such member, or is no object.
inline const Json& member(const Json& object, const std::string& key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

inline std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

// The price of one token or call, from that of `count`. Rounding undoes the error of the double,
// since no published price has as many digits as a Fine.
inline Result<Fine> price_of_one(const Json& price, double count, std::string_view key) {
  constexpr double kFinePerUnit = 1e18;
  constexpr double kHighest = 1000;
  const double number = price.is_number() ? price.get<double>() : -1;
  if (number < 0 || number > kHighest * count) {
    return bad_input(fmt::format("{} is not a price from 0 to {:g}", key, kHighest * count),
                     kDownloadAgain);
  }
  return static_cast<Fine>(std::round(number * (kFinePerUnit / count)));
}

inline Result<std::int64_t> threshold_of(const Json& tokens) {
  constexpr double kHighest = 1e12;
  const double number = tokens.is_number() ? tokens.get<double>() : -1;
  if (number >= 0 && number <= kHighest) return static_cast<std::int64_t>(number);
  return bad_input("a tier does not start at a number of tokens", kDownloadAgain);
}

inline std::string source_of(std::string_view entry, const std::string& path) {
  return fmt::format("{} in {}", entry, std::filesystem::path(path).filename().string());
}

}  // namespace gputally::token_prices
