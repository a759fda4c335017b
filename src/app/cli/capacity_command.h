#pragma once

#include <string>
#include <vector>

#include "app/memo/memo.h"
#include "app/terminal/flags.h"

namespace gputally::cli {

// What is asked of the fleet, now and later.
struct DemandFlags {
  std::string jobs;
  std::vector<std::string> load_tests;
  std::string purchase;
  std::string growth;
  std::string horizon;
  std::string headroom;
  std::string time_limit = "10s";

  void declare(Command& command);
  // It lacks the window and the jobs.
  [[nodiscard]] Result<memo::Request> request() const;
};

}  // namespace gputally::cli
