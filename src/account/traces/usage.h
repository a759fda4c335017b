#pragma once

#include <cstdint>
#include <optional>

#include "account/records/tokens.h"
#include "account/traces/conventions.h"
#include "base/core/error.h"

namespace gputally::traces {

// In any one count of one record: a hundred times the longest context.
inline constexpr std::int64_t kMaxTokens = 1'000'000'000;

struct Usage {
  records::Tokens tokens;
  bool known = false;               // It has an input or output count, and all can be read.
  std::optional<Field> unreadable;  // A count that is no number.
  std::int64_t unexplained = 0;     // What the stated total has beyond the parts.
};

// Sorts a record's counts into disjoint buckets. A negative or absurd one is refused.
Result<Usage> read_usage(const Fields& fields, Role role);

}  // namespace gputally::traces
