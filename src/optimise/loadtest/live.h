#pragma once

#include "optimise/loadtest/conductor.h"
#include "optimise/loadtest/mix.h"
#include "optimise/loadtest/server.h"

namespace gputally::loadtest {

struct Test {
  Target target;
  Mix mix;
  Settings settings;
  // Past this, or what the limit on open files allows, requests wait here, and their clocks run.
  std::size_t most_in_flight = 10'000;
  std::string workload;  // In words.
};

// Tests a real server from this thread. SIGINT and SIGTERM end it with the stages finished so far.
Result<Run> run_live(const Test& test, const Observer& observer);

}  // namespace gputally::loadtest
