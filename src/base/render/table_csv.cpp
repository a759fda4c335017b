#include <algorithm>

#include "base/core/text.h"
#include "base/render/table.h"

namespace gputally::render {
namespace {

// CSV reaches terminals too, so of the control characters only those that it can quote are kept.
std::string with_printable_lines(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of("\t\r\n"), text.size());
    safe.append(printable(text.substr(0, length))).append(text.substr(length, 1));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return safe;
}

bool looks_like_formula(std::string_view text) {
  // Some spreadsheets trim spaces before they look.
  const std::size_t first = text.find_first_not_of(' ');
  return first != std::string_view::npos && std::string_view("=+-@\t\r\n").contains(text[first]);
}

std::string text_field(std::string_view text) {
  std::string field = (looks_like_formula(text) ? "'" : "") + with_printable_lines(text);
  // Semicolons and tabs separate fields in many locales, and a formula could follow one.
  if (field.find_first_of(",\"\r\n;\t") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char byte : field) {
    quoted.append(byte == '"' ? 2 : 1, byte);
  }
  return quoted + "\"";
}

}  // namespace

std::string to_csv(const Table& table) {
  std::string out;
  const auto append = [&](std::size_t column, const std::string& field) {
    out.append(field).append(column + 1 < table.columns.size() ? "," : "\r\n");
  };
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    append(column, text_field(table.columns[column].title));
  }
  for (const Table::Row& row : table.rows) {
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      const bool is_number = table.columns[column].content == Table::Content::number;
      append(column, is_number ? row.cells[column] : text_field(row.cells[column]));
    }
  }
  return out;
}

}  // namespace gputally::render
