#include "app/cli/flag_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/text.h"

namespace gputally::cli {

Result<double> parse_share(std::string_view typed) {
  std::string text(trimmed(typed));
  std::ranges::replace(text, ',', '.');
  const bool percent = text.ends_with('%');
  if (percent) text.pop_back();
  const std::optional<double> number = parse_number(trimmed(text));
  if (number && !percent && *number >= 1 && *number < 100) {
    return bad_input(fmt::format("\"{}\" could be a percentage or a fraction", typed),
                     fmt::format("Write {:g}% or {:g}.", *number, *number / 100));
  }
  if (!number || *number < 0 || *number >= 100) {
    return bad_input(fmt::format("\"{}\" is not a share from 0 to under 100%", typed),
                     "Write it as in 20% or 0.2.");
  }
  return percent ? *number / 100 : *number;
}

Result<void> count_flag(std::string_view flag, const std::string& text, std::size_t most,
                        std::size_t& count) {
  if (text.empty()) return {};
  const double number = parse_number(trimmed(text)).value_or(0);
  if (number < 1 || number > static_cast<double>(most) || number != std::floor(number)) {
    return bad_input(fmt::format("{}: \"{}\" is not a whole number in range", flag, text),
                     fmt::format("Give one from 1 to {}.", most));
  }
  count = static_cast<std::size_t>(number);
  return {};
}

}  // namespace gputally::cli
