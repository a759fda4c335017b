#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/http/client.h"
#include "io/prometheus/source.h"

namespace gputally::prometheus {

// All the matchers of one series selector, the metric's among them.
using Query = std::vector<Matcher>;

// A server's address and the means to reach it.
struct Endpoint {
  http::Client client;
  std::string base;        // Without a final slash.
  std::string parameters;  // The query string of the user's URL, with its '?', or nothing.

  [[nodiscard]] std::string url(std::string_view path) const {
    return base + std::string(path) + parameters;
  }
};

}  // namespace gputally::prometheus
