#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/series.h"

namespace gputally::prometheus {

inline constexpr std::string_view kMetricLabel = "__name__";

// The name of a series from its labels in any order, the metric among them as `kMetricLabel`.
Result<SeriesName> name_from_labels(std::vector<Label> labels);

// Removes a metric or label name from the front of `text`. Empty if none is there.
std::string_view take_identifier(std::string_view& text);

inline void skip_blanks(std::string_view& text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) {
    text.remove_prefix(1);
  }
}

// Removes `prefix` from the front of `text`, if it is there.
inline bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// The start of outside text, safe to show in a message.
std::string excerpt(std::string_view text, std::size_t length = 60);

}  // namespace gputally::prometheus
