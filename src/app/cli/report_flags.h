#pragma once

#include <string>
#include <vector>

#include "app/cli/usage_flags.h"

namespace gputally::cli {

// The shape of a bill, for `report` and `demo`.
struct ReportFlags {
  std::vector<std::string> by;
  std::vector<std::string> namespaces;
  std::vector<std::string> teams;
  bool activity = false;
  bool no_waste = false;
  OutputFlags output;

  void declare(Command& command);
  [[nodiscard]] Result<Exit> print_bill(const Usage& usage) const;
};

}  // namespace gputally::cli
