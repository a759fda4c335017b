#include <algorithm>
#include <span>

#include "base/core/text.h"
#include "base/render/table.h"

namespace gputally::render {
namespace {

using Content = Table::Content;

constexpr std::size_t kGutter = 2;
// Shorter than this, a name keeps too little of its start and of a pod's suffix.
constexpr std::size_t kReadableWidth = 13;

// A column's place on a line.
struct Slot {
  std::size_t column = 0;
  Content content = Content::text;
  std::size_t width = 0;
  std::size_t least_width = 0;
};

using Line = std::vector<Slot>;

std::size_t length_of(std::span<const Slot> slots, std::size_t Slot::* width) {
  std::size_t length = 0;
  for (const Slot& slot : slots) {
    length += slot.*width + kGutter;
  }
  return slots.empty() ? 0 : length - kGutter;
}

Line measured(const Table& table, std::size_t limit) {
  Line slots;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const auto& [title, content] = table.columns[column];
    std::size_t width = display_width(printable(title));
    for (const Table::Row& row : table.rows) {
      width = std::max(width, display_width(printable(row.cells[column])));
    }
    width = std::min(width, limit);
    const std::size_t least = content == Content::text ? std::min(width, kReadableWidth) : width;
    slots.push_back({column, content, width, least});
  }
  return slots;
}

// Where the columns cannot share a line, the numbers that end a row get one to themselves.
std::vector<Line> broken_into_lines(const Line& slots, std::size_t width) {
  if (length_of(slots, &Slot::least_width) <= width) return {slots};
  std::size_t first_number = slots.size();
  while (first_number > 0 && slots[first_number - 1].content == Content::number) {
    --first_number;
  }
  std::vector<Line> lines;
  for (const Slot& slot : slots) {
    if (lines.empty() || slot.column == first_number ||
        length_of(lines.back(), &Slot::least_width) + kGutter + slot.least_width > width) {
      lines.emplace_back();
    }
    lines.back().push_back(slot);
  }
  return lines;
}

void narrow(Line& line, std::size_t width) {
  const auto spare = [](const Slot& slot) {
    return slot.width > slot.least_width ? slot.width : 0;
  };
  while (length_of(line, &Slot::width) > width) {
    --std::ranges::max_element(line, {}, spare)->width;
  }
}

// The lines that each row takes.
struct Layout {
  std::vector<Line> lines;
  std::size_t width = 0;
};

Layout layout_of(const Table& table, std::size_t width) {
  Layout layout{broken_into_lines(measured(table, width), width)};
  for (Line& line : layout.lines) {
    narrow(line, width);
    layout.width = std::max(layout.width, length_of(line, &Slot::width));
  }
  if (layout.lines.size() > 1) layout.width = width;
  return layout;
}

// A row's last line is set against the right edge, where a reader looks for its numbers.
std::size_t indent_of(const Line& line, const Layout& layout) {
  if (&line == &layout.lines.front()) return 0;
  const std::size_t spare = layout.width - length_of(line, &Slot::width);
  return &line == &layout.lines.back() ? spare : std::min(spare, kGutter);
}

void append_row(std::string& out, const Layout& layout, const std::vector<std::string>& cells) {
  for (const Line& line : layout.lines) {
    std::string text(indent_of(line, layout), ' ');
    for (const Slot& slot : line) {
      const std::string cell = shortened(cells[slot.column], slot.width);
      const std::string padding(slot.width - display_width(cell), ' ');
      text += slot.content == Content::number ? padding + cell : cell + padding;
      text.append(kGutter, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    if (!text.empty()) out.append(text).append("\n");
  }
}

}  // namespace

std::string to_text(const Table& table, std::size_t width) {
  const Layout layout = layout_of(table, width);
  const std::string rule = std::string(layout.width, '-') + "\n";
  std::vector<std::string> titles;
  titles.reserve(table.columns.size());
  for (const Table::Column& column : table.columns) {
    titles.push_back(column.title);
  }

  std::string out;
  append_row(out, layout, titles);
  const Table::Row* previous = nullptr;
  for (const Table::Row& row : table.rows) {
    const bool new_heading = previous == nullptr || row.heading != previous->heading;
    if (previous == nullptr || row.style == Table::Style::total) {
      out += rule;
    } else if (new_heading || row.style == Table::Style::starts_group) {
      out += "\n";
    }
    if (new_heading) {
      for (const std::string& paragraph : row.heading) {
        out += wrap(paragraph, {}, width);
      }
    }
    append_row(out, layout, row.cells);
    previous = &row;
  }
  return out;
}

}  // namespace gputally::render
