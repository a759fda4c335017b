#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "account/records/usage.h"
#include "optimise/capacity/memo.h"

namespace gputally::capacity {

// Remembers the pods that waited to be scheduled, and what was free meanwhile.
class QueueLog {
 public:
  void add(const records::Period& period);

  // Of the pods for which `belongs` holds, as if they had waited for cards of `pool`. A request
  // names no model, so only the caller can tell whose they are.
  [[nodiscard]] Queue queue_of(const Pool& pool,
                               const std::function<bool(const waste::Workload&)>& belongs) const;

 private:
  struct Wait {
    waste::Workload workload;
    double cards = 0;
    std::vector<Interval> time;
    std::map<std::string, WaitCauses, std::less<>> by_model;
  };

  std::map<std::pair<waste::Workload, std::string>, Wait> waits_;  // By pod.
  std::map<std::string, Instant> last_seen_;                       // By cluster.
};

}  // namespace gputally::capacity
