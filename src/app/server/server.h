#pragma once

#include <optional>
#include <string>

#include "app/server/answers.h"
#include "app/server/metrics.h"
#include "app/server/routes.h"
#include "app/server/watch.h"

namespace gputally::server {

// Lets requests in, and hands each to the threads that answer it. The listener's own thread only
// ever looks things up, so a slow report holds up neither health checks nor telemetry.
class Server {
 public:
  Server(const Options& options, Watch& watch, Counters& counters);

  [[nodiscard]] listener::Service service();

 private:
  [[nodiscard]] std::optional<Viewer> viewer_of(const listener::Request& request) const;
  [[nodiscard]] std::optional<listener::Response> screen(const listener::Request& request) const;
  void read(const listener::Request& request, const Route& route, listener::Reply reply);
  void write(listener::Request request, const listener::Reply& reply);

  const Options& options_;
  Watch& watch_;
  Counters& counters_;
  Answers answers_;
  Workers writer_;
};

}  // namespace gputally::server
