#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "optimise/capacity/memo.h"
#include "optimise/waste/subject.h"

namespace gputally::capacity {

// The result of `gputally loadtest` for one replica.
struct LoadTest {
  Tested tested;
  std::string model;
  // Globs for the services that it speaks for. Without them they are found by `model`.
  std::string name_space;
  std::string workload;
};

using TestedBy = std::map<const waste::WorkloadLog*, Tested>;

// Whether it holds cards at the end of the window in order to answer requests.
bool is_service(const waste::Subject& subject);

// Gives each service the capacity of the last test that speaks for it, in place of a stated one.
// Returns the capacities of both kinds. A test that speaks for no service is an error.
Result<TestedBy> apply_load_tests(const std::vector<LoadTest>& tests,
                                  std::vector<waste::Subject>& subjects);

}  // namespace gputally::capacity
