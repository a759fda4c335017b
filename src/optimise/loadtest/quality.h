#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"

namespace re2 {
class RE2;
}

namespace gputally::loadtest {

using Pattern = std::shared_ptr<const re2::RE2>;

// In RE2's syntax, which matches in linear time. Null for empty text.
Result<Pattern> compile_pattern(const std::string& text);

// What makes a reply good. It must meet all that are set.
struct Expectation {
  bool json = false;
  std::vector<std::string> keys;  // Of a JSON object; "a.b" is inside "a".
  Pattern pattern;                // Found anywhere.
  // The whole reply, but for letter case, the space around it and a final full stop.
  std::optional<std::string> answer;

  [[nodiscard]] bool empty() const { return !json && keys.empty() && !pattern && !answer; }
  // With what it leaves unset taken from `general`.
  [[nodiscard]] Expectation over(const Expectation& general) const;
  [[nodiscard]] bool met_by(std::string_view reply) const;
};

}  // namespace gputally::loadtest
