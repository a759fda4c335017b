#pragma once

#include <map>
#include <set>
#include <string>

#include "account/audit/inventory.h"
#include "account/records/usage.h"

namespace gputally::audit {

// One pod's use of cards that it was not given.
struct Trespass {
  std::string node;
  std::set<std::string> cards;  // UUIDs.
  records::TotalGpuTime time = 0;
  Instant last = kDistantPast;

  void add(const Trespass& other);
  bool operator==(const Trespass&) const = default;
};

// What the node agent saw in a window.
struct Activity {
  Interval window;
  bool snapshot = false;  // It has no length, and so no hours.
  std::map<PodName, Trespass> trespassers;
  std::set<std::string> nodes;  // Those that it covered.
  std::set<std::string> clusters;

  void add(const records::Period& period);
};

}  // namespace gputally::audit
