#pragma once

#include <string>

#include "app/agent_cli/sensor.h"

namespace gputally::agent {

struct Service {
  std::string address;
  std::string hostname;
  Duration interval{};
};

// Serves /metrics, /healthz and /readyz until a signal ends the process. Returns only if it cannot
// start.
Error serve(const Sources& sources, const Service& service);

}  // namespace gputally::agent
