#include "base/core/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/core/text.h"

namespace gputally {
namespace {

// No Kubernetes name is longer, and the comparison takes the square of the length.
constexpr std::size_t kLongestName = 253;

// How many letters must be added, dropped or changed to turn one word into the other.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t changed = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed,
                                        const std::vector<std::string>& names) {
  if (typed.size() > kLongestName) return std::nullopt;
  const std::string wanted = lower_case(typed);
  const std::size_t most_edits = (wanted.size() + 2) / 3;
  std::optional<std::string> nearest;
  std::size_t fewest = std::string::npos;
  for (const std::string& name : names) {
    const std::string offered = lower_case(std::string_view(name).substr(0, kLongestName));
    const std::size_t edits = edits_between(wanted, offered);
    const bool is_part = wanted.size() >= 3 && offered.contains(wanted);
    if (edits < fewest && (edits <= most_edits || is_part)) {
      fewest = edits;
      nearest = name;
    }
  }
  return nearest;
}

std::string list_names(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t shown = std::min(names.size(), most);
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == names.size() ? " and " : ", ";
    text += printable(names[i]);
  }
  if (shown < names.size()) text += fmt::format(" and {} more", names.size() - shown);
  return text;
}

}  // namespace gputally
