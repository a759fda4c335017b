#pragma once

#include <memory>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/source.h"

namespace re2 {
class RE2;
}

namespace gputally::prometheus {

// Applies matchers as Prometheus does: a pattern matches the whole value, and an absent label is
// an empty one.
class LabelFilter {
 public:
  static Result<LabelFilter> compile(const std::vector<Matcher>& matchers);

  [[nodiscard]] bool passes(const SeriesName& name) const;

 private:
  struct Rule {
    Matcher matcher;
    std::shared_ptr<const re2::RE2> pattern;  // Null for a test of equality.
  };

  std::vector<Rule> rules_;
};

}  // namespace gputally::prometheus
