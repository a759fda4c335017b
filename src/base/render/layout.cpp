#include "base/render/layout.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>

#include "base/core/text.h"

namespace gputally::render {
namespace {

struct Character {
  std::size_t bytes = 1;
  std::size_t columns = 1;
};

Character first_character(std::string_view text) {
  std::int32_t code = 0;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                      static_cast<utf8proc_ssize_t>(text.size()), &code);
  if (bytes < 1) return {};
  return {static_cast<std::size_t>(bytes), static_cast<std::size_t>(utf8proc_charwidth(code))};
}

// The longest start of `text` that fits in `width` columns.
std::string_view head(std::string_view text, std::size_t width) {
  std::size_t length = 0;
  while (length < text.size()) {
    const Character next = first_character(text.substr(length));
    if (next.columns > width) break;
    width -= next.columns;
    length += next.bytes;
  }
  return text.substr(0, length);
}

// The longest end of `text` that fits in `width` columns.
std::string_view tail(std::string_view text, std::size_t width) {
  std::size_t left = display_width(text);
  while (!text.empty()) {
    const Character next = first_character(text);
    if (left <= width && next.columns > 0) break;
    left -= next.columns;
    text.remove_prefix(next.bytes);
  }
  return text;
}

// As much of `text` as goes on one line: up to a space, if there is one.
std::string_view first_line(std::string_view text, std::size_t width) {
  const std::string_view fitting = head(text, width);
  if (fitting.size() == text.size()) return text;
  const std::size_t space = text.rfind(' ', fitting.size());
  return space == std::string_view::npos ? fitting : text.substr(0, space);
}

}  // namespace

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character next = first_character(text);
    width += next.columns;
    text.remove_prefix(next.bytes);
  }
  return width;
}

std::string shortened(std::string_view text, std::size_t width) {
  std::string safe = printable(text);
  if (display_width(safe) <= width) return safe;
  if (width == 0) return {};
  std::string kept(head(safe, width / 2));
  const std::size_t left = width - 1 - std::min(display_width(kept), width - 1);
  return kept.append("…").append(tail(safe, left));
}

std::string wrap(std::string_view text, std::string_view lead, std::size_t width) {
  constexpr std::size_t kWidestCharacter = 2;
  std::string start = shortened(lead, width / 2);
  const std::size_t indent = display_width(start);
  const std::size_t room = std::max(width - indent, kWidestCharacter);
  const std::string safe = printable(text);
  std::string lines;
  for (std::string_view rest = trimmed(safe); !rest.empty();) {
    const std::string_view line = first_line(rest, room);
    lines.append(start).append(trimmed(line)).append("\n");
    start.assign(indent, ' ');
    rest = trimmed(rest.substr(line.size()));
  }
  return lines;
}

}  // namespace gputally::render
