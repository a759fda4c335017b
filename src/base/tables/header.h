#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/tables/table.h"

namespace gputally::tables {

using Cells = std::vector<std::string>;

inline constexpr std::string_view kDelimiters = ",;\t|";

// Nothing, if the line is not a whole row with this delimiter.
Cells cells_of(std::string_view line, char delimiter);

// How well some cells would do as the header.
struct HeaderMatch {
  Header header;
  std::size_t known = 0;             // How many of the layout's columns they name.
  std::vector<std::string> missing;  // The required ones that they do not.
  std::string repeated;              // One that they name twice.
  bool whole = false;
};

class HeaderMatcher {
 public:
  explicit HeaderMatcher(const Layout& layout);

  [[nodiscard]] HeaderMatch match(const Cells& cells, char delimiter) const;
  // With the delimiter that shows the most columns.
  [[nodiscard]] HeaderMatch best_of(std::string_view line) const;

 private:
  const std::vector<Column>* columns_;
  std::map<std::string, std::size_t> by_key_;
};

}  // namespace gputally::tables
