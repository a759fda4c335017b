#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Text measured in the columns of a terminal, where a Chinese character takes two and an accent
// none. Whatever is returned has been through `printable`.
namespace gputally::render {

inline constexpr std::size_t kTerminalWidth = 100;

std::size_t display_width(std::string_view text);

// Cuts from the middle, because pods of one workload differ only in how their names end.
std::string shortened(std::string_view text, std::size_t width);

// One paragraph as lines, each ending in a newline. The first starts with `lead` and the others are
// indented to match it. A word longer than a line is broken.
std::string wrap(std::string_view text, std::string_view lead = {},
                 std::size_t width = kTerminalWidth);

}  // namespace gputally::render
