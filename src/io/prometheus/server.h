#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "io/http/client.h"
#include "io/prometheus/source.h"

namespace gputally::prometheus {

enum class Protocol : std::uint8_t {
  automatic,    // Streamed remote read where the server has it, else the JSON API.
  remote_read,  // Fails where the server lacks it.
  json,
};

struct ServerOptions {
  std::string url;  // With any path prefix, as in https://mimir.example/prometheus.
  http::ClientOptions http;
  std::vector<Matcher> matchers;  // The user's label selector, added to every query.
  Protocol protocol = Protocol::automatic;
  // Hears what the server said beside a complete answer. May be called from any thread.
  std::function<void(const std::string& warning)> on_warning;
};

// A Prometheus-compatible server. Nothing is sent before the first fetch.
Result<std::unique_ptr<Source>> server_source(ServerOptions options);

// Reads a label selector such as `cluster="prod",env=~"eu-.*"`, with or without braces.
Result<std::vector<Matcher>> parse_matchers(std::string_view text);

}  // namespace gputally::prometheus
