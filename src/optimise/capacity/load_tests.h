#pragma once

#include <map>
#include <optional>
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
  double gpus = 1;               // Of the replica. One is also what it says when it was not told.
  std::optional<double> tokens;  // Of a request, in and out.
  std::vector<std::string> warnings;
};

// How large each service's requests really are.
class RequestSizes {
 public:
  void add(const records::Period& period);
  // In and out, if its engine counts both tokens and requests.
  [[nodiscard]] std::optional<double> mean_tokens(const waste::Workload& workload) const;

 private:
  struct Sums {
    double requests = 0;
    double tokens = 0;
  };
  std::map<waste::Workload, Sums> sums_;
};

using TestedBy = std::map<const waste::WorkloadLog*, Tested>;

// Whether it holds cards at the end of the window in order to answer requests.
bool is_service(const waste::Subject& subject);

// Gives each service the capacity of the last test that speaks for it, in place of a stated one.
// Returns the capacities of both kinds. A test that speaks for no service, or for one whose
// replicas have other cards, is an error. Reasons to doubt a test go to `warnings`.
Result<TestedBy> apply_load_tests(const std::vector<LoadTest>& tests, const RequestSizes& sizes,
                                  std::vector<waste::Subject>& subjects,
                                  std::vector<std::string>& warnings);

}  // namespace gputally::capacity
