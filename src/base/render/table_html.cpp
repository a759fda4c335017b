#include "base/render/links.h"
#include "render_templates.h"

namespace gputally::render {

Markup to_html(const Table& table) {
  return to_html(table, nullptr);
}

Markup to_html(const Table& table, const Links& links) {
  const auto cell = [&](std::size_t column, const std::string& text) {
    return Fields{{"text", text},
                  {"number", table.columns[column].content == Table::Content::number}};
  };
  Fields::List titles;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    titles.push_back(cell(column, table.columns[column].title));
  }
  Fields::List rows;
  for (const Table::Row& row : table.rows) {
    Fields::List cells;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      cells.push_back(cell(column, row.cells[column]));
      if (links) cells.back().set("link", links(table, row, column));
    }
    rows.push_back({{"cells", std::move(cells)},
                    {"starts_group", row.style == Table::Style::starts_group},
                    {"total", row.style == Table::Style::total}});
  }
  return fill(templates::table_html, {{"titles", std::move(titles)}, {"rows", std::move(rows)}});
}

}  // namespace gputally::render
