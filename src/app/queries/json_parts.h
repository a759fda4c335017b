#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/calendar.h"
#include "base/core/money.h"

// What every command's JSON writes alike. The library is slow to compile, so only the source files
// that write JSON include this.
namespace gputally::queries {

using Json = nlohmann::ordered_json;

inline Json rounded(std::optional<double> value, int digits) {
  if (!value) return nullptr;
  const double scale = std::pow(10.0, digits);
  return std::round(*value * scale) / scale;
}

inline Json cost_json(std::optional<Money> cost, const Currency& currency) {
  return cost ? Json(to_decimal(*cost, currency.minor_digits)) : Json(nullptr);
}

inline Json text_or_null(std::string_view text) {
  return text.empty() ? Json(nullptr) : Json(text);
}

inline Json interval_json(Interval interval) {
  return {{"start", rfc3339(interval.start)}, {"end", rfc3339(interval.end)}};
}

inline std::string dumped(const Json& document) {
  // With only ASCII in it, no label can drive the terminal that shows the document.
  constexpr bool kAsciiOnly = true;
  return document.dump(2, ' ', kAsciiOnly, Json::error_handler_t::replace) + "\n";
}

}  // namespace gputally::queries
