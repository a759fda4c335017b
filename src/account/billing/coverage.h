#pragma once

#include <map>
#include <string>

#include "account/billing/bill.h"
#include "account/records/usage.h"

namespace gputally::billing {

// When the source had samples, cluster by cluster.
class Coverage {
 public:
  void add(const records::Period& period);

  // Sets what the scope says of its window's coverage, and warns where it falls short.
  void describe(Scope& scope) const;

 private:
  std::map<std::string, Intervals> clusters_;
};

}  // namespace gputally::billing
