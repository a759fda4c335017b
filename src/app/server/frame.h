#pragma once

#include <string>

#include "app/server/asking.h"
#include "app/server/routes.h"

// What surrounds every page: where to go, how fresh the data is, and the window and filters.
namespace gputally::server {

struct Surroundings {
  const Route& route;
  const Viewer& viewer;
  Query query;
  Calendar calendar;
  Instant now;
  std::optional<Instant> data_end;
  Duration stale_after;
  std::vector<std::string> faults;  // Of the server itself.
  bool has_result = true;           // To download.
};

std::string in_frame(std::string page, const Surroundings& around);

// In place of a page that has nothing to show.
std::string error_page(const Route& route, const Error& error);

// The style sheet and the script, or nothing for another path.
std::optional<listener::Response> asset_at(std::string_view path);

}  // namespace gputally::server
