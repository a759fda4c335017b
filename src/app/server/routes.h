#pragma once

#include <string>
#include <vector>

#include "app/server/asking.h"

namespace gputally::server {

// Something to read.
struct Route {
  std::string path;
  Result<Document> (*answer)(const Asking&) = nullptr;
  // Nothing that names a file or a server is ever among them.
  Names parameters;
  bool whole_fleet = false;  // It cannot be narrowed to a team.

  // Of a page only.
  std::string section;  // Its place in the menu.
  bool in_menu = true;
  Names controls;   // The parameters that its form shows.
  Names downloads;  // The other formats that it has.

  [[nodiscard]] bool is_page() const { return !section.empty(); }
  [[nodiscard]] bool admits(const Viewer& viewer) const {
    return whole_fleet ? viewer.reads_all : viewer.reads();
  }
};

const std::vector<Route>& routes();

}  // namespace gputally::server
