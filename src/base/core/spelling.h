#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// The name that `typed` most likely misspells or shortens, if any is near enough to suggest.
std::optional<std::string> nearest_name(std::string_view typed,
                                        const std::vector<std::string>& names);

// "a, b and c", or past `most` names "a, b and 7 more".
std::string list_names(const std::vector<std::string>& names, std::size_t most = 5);

}  // namespace gputally
