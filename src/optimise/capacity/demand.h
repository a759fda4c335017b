#pragma once

#include <vector>

#include "optimise/capacity/load_tests.h"
#include "optimise/capacity/memo.h"
#include "optimise/waste/plan.h"

namespace gputally::capacity {

// What was seen of the fleet, and the moves by which it could do with fewer cards.
struct Evidence {
  const waste::Observations& seen;
  const std::vector<waste::Subject>& subjects;
  const waste::Plan& plan;
  const TestedBy& tested;
};

// Fills all of a pool but its queue, its batch and what follows from them. `jobs_are_listed` means
// that a job file will stand for its batch work.
Pool measure_pool(const waste::PoolName& name, const Evidence& evidence, const Settings& settings,
                  bool jobs_are_listed);

}  // namespace gputally::capacity
