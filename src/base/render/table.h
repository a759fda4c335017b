#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/render/layout.h"
#include "base/render/markup.h"

namespace gputally::render {

// Cells hold any text as it came. Each format makes it safe in its own way.
struct Table {
  enum class Content : std::uint8_t {
    text,    // On the left. A terminal may shorten it, and a spreadsheet never runs it.
    fixed,   // Text that is of no use shortened, such as a time.
    number,  // On the right and never changed, so it must not hold outside text.
  };
  struct Column {
    std::string title;
    Content content = Content::text;
  };

  enum class Style : std::uint8_t { plain, starts_group, total };
  struct Row {
    std::vector<std::string> cells;  // One for each column.
    Style style = Style::plain;
    // Paragraphs above the row in a terminal, unless the row before has the same.
    std::vector<std::string> heading;
  };

  std::vector<Column> columns;
  std::vector<Row> rows;
};

// No line is wider than `width`. The longest text is shortened first; where that would leave too
// little of it to read, each row takes several lines.
std::string to_text(const Table& table, std::size_t width = kTerminalWidth);

// RFC 4180. Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string to_csv(const Table& table);

Markup to_html(const Table& table);

}  // namespace gputally::render
