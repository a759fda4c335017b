#pragma once

#include <string>
#include <vector>

#include "base/core/money.h"

namespace gputally::config {

struct DedicatedPool {
  std::string place;
  std::string pool;
  std::string team;
};

// Nodes that are invoiced together, and whose idle cost is spread together.
struct Pools {
  std::string label;  // A node label as Kubernetes spells it. Empty where the fleet is one pool.
  std::vector<DedicatedPool> dedicated;
};

struct Budget {
  std::string place;
  std::string team;
  std::string month;  // As "2026-10". Empty for every month that has no budget of its own.
  Money amount;
};

}  // namespace gputally::config
