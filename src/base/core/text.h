#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// These touch ASCII only, which is all that metric names, label names and flags contain.
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trimmed(std::string_view text);

// The non-empty parts of `text` between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// The number that the whole of `text` spells, if it is finite.
std::optional<double> parse_number(std::string_view text);

// Replaces control characters and broken UTF-8, so that outside text cannot drive a terminal.
std::string printable(std::string_view text);

}  // namespace gputally
