#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"
#include "io/prometheus/series.h"

namespace gputally::prometheus {

struct Matcher {
  // In the order of the remote-read protocol.
  enum class Test : std::uint8_t { equal, not_equal, regex, not_regex };

  std::string label;
  Test test = Test::equal;
  std::string value;
};

// Matches a label that is exactly one of `values`, whatever characters they hold.
Matcher one_of(std::string label, const std::vector<std::string>& values);

// The series of any of `metrics` that pass every matcher.
struct Selector {
  std::vector<std::string> metrics;
  std::vector<Matcher> matchers;
};

// Somewhere that samples come from. Any number of threads may fetch at once.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Every series that a selector matches and that has samples in `range`, whole or not at all. A
  // source that already holds its series in memory may apply the metric names alone, in any letter
  // case, and return more. No series comes twice for one selector.
  [[nodiscard]] virtual Result<std::vector<SeriesRef>> fetch(const std::vector<Selector>& selectors,
                                                             Interval range) const = 0;

  // False only if the source is sure, from its index alone, that it has no series of these metrics
  // in `range`. It is sure of no more than 30 days at a time.
  [[nodiscard]] virtual Result<bool> may_have(const std::vector<std::string>& /*metrics*/,
                                              Interval /*range*/) const {
    return true;
  }
};

}  // namespace gputally::prometheus
