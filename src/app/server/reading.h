#pragma once

#include <string>
#include <vector>

#include "app/server/routes.h"
#include "io/listener/listener.h"

namespace gputally::server {

// A request to read that has been let in.
struct Reading {
  const Route& route;
  const Options& options;
  std::string config_text;
  Calendar calendar;
  Viewer viewer;
  std::string query;
  std::vector<std::string> faults;  // Of the server, to show on a page.
};

// It may take long.
listener::Response answer(const Reading& reading);

}  // namespace gputally::server
