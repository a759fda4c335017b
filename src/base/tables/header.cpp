#include "base/tables/header.h"

#include <algorithm>
#include <cctype>

#include "base/core/text.h"
#include "base/tables/splitter.h"

namespace gputally::tables {
namespace {

// "Memory Used [MiB]" and "memory.used" have the same key.
std::string key_of(std::string_view name) {
  std::string key = lower_case(name.substr(0, name.find_first_of("[(")));
  std::erase_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return key;
}

std::string unit_of(std::string_view name) {
  const std::size_t bracket = name.find_first_of("[(");
  if (bracket == std::string_view::npos) return {};
  name.remove_prefix(bracket + 1);
  return std::string(trimmed(name.substr(0, name.find_first_of("])"))));
}

}  // namespace

Cells cells_of(std::string_view line, char delimiter) {
  Cells cells;
  if (Splitter(delimiter).add(line, cells) != Splitter::State::row) cells.clear();
  return cells;
}

HeaderMatcher::HeaderMatcher(const Layout& layout) : columns_(&layout.columns) {
  for (std::size_t column = 0; column < layout.columns.size(); ++column) {
    for (const std::string& name : layout.columns[column].names) {
      by_key_.emplace(key_of(name), column);
    }
  }
}

HeaderMatch HeaderMatcher::match(const Cells& cells, char delimiter) const {
  const std::vector<Column>& columns = *columns_;
  HeaderMatch found{.header = {.delimiter = delimiter, .width = cells.size()}};
  found.header.places.resize(columns.size());
  found.header.units.resize(columns.size());
  for (std::size_t place = 0; place < cells.size(); ++place) {
    const auto named = by_key_.find(key_of(cells[place]));
    if (named == by_key_.end()) continue;
    const std::size_t column = named->second;
    if (found.header.places[column]) {
      found.repeated = columns[column].names.front();
      continue;
    }
    found.header.places[column] = place;
    found.header.units[column] = unit_of(cells[place]);
    ++found.known;
  }
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].required && !found.header.places[column]) {
      found.missing.push_back(columns[column].names.front());
    }
  }
  // One known word may be a title, or a cell.
  found.whole = found.missing.empty() && found.known >= std::min<std::size_t>(2, columns.size());
  return found;
}

HeaderMatch HeaderMatcher::best_of(std::string_view line) const {
  HeaderMatch best;
  for (const char delimiter : kDelimiters) {
    HeaderMatch found = match(cells_of(line, delimiter), delimiter);
    if (found.known > best.known) best = std::move(found);
  }
  return best;
}

}  // namespace gputally::tables
