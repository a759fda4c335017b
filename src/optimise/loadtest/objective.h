#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"

// Every time in this folder is a number of seconds.
namespace gputally::loadtest {

enum class Metric : std::uint8_t {
  ttft,     // From the scheduled send to the first token of any kind.
  ttfc,     // To the first token of content, which follows any reasoning.
  itl,      // Between chunks.
  tpot,     // From the first token to the last, for each token after the first.
  latency,  // From the scheduled send to the end of the reply.
  errors,
  quality,
};

inline constexpr std::array kTimings{Metric::ttft, Metric::ttfc, Metric::itl, Metric::tpot,
                                     Metric::latency};

constexpr bool is_timing(Metric metric) {
  return metric < Metric::errors;
}

std::string_view name_of(Metric metric);

// A value for each of kTimings.
template <class T>
struct ByTiming {
  std::array<T, kTimings.size()> values{};

  T& operator[](Metric metric) { return values.at(static_cast<std::size_t>(metric)); }
  const T& operator[](Metric metric) const { return values.at(static_cast<std::size_t>(metric)); }
};

struct Objective {
  std::string text;  // As typed.
  Metric metric = Metric::ttft;
  std::optional<double> percentile;  // Up to 100. Without one, a timing's mean.
  double limit = 0;  // The most time or share of errors, or the least share of good replies.

  // Such as "ttft.p90" or "errors".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool met_by(double value) const;
};

using Objectives = std::vector<Objective>;

// Reads "ttft.p90=200ms", "tpot.mean=0.05s", "errors=1%" or "quality=95%".
Result<Objective> parse_objective(std::string_view text);
Result<Objectives> parse_objectives(const std::vector<std::string>& texts);

// Null if none is about `metric`.
const Objective* find_objective(const Objectives& objectives, Metric metric);

// With errors=1% added where none is about errors, since a failed request has no timing to miss.
Objectives with_error_limit(Objectives objectives);

}  // namespace gputally::loadtest
