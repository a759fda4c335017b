#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "base/core/money.h"
#include "base/core/time.h"
#include "io/http/client.h"

// What OpenCost says that pods cost.
namespace gputally::opencost {

inline constexpr std::size_t kMostBytes = std::size_t{256} << 20U;

// Each with its adjustment, which can make it negative.
struct Costs {
  Money cpu;
  Money memory;
  Money gpu;
  Money storage;
  Money network;  // Load balancers included.
  Money shared;   // What OpenCost shared out, and costs outside the cluster.
};

// A field is empty where the allocation sums several values of it.
struct Allocation {
  using Labels = std::map<std::string, std::string, std::less<>>;

  std::string name;  // With the interval, it tells one allocation from another.
  std::string cluster;
  std::string node;
  std::string name_space;
  std::string controller;
  std::string pod;
  Labels labels;
  Labels namespace_labels;
  bool idle = false;  // Capacity that no pod asked for.
  Interval interval;  // Never empty.
  Costs costs;
};

// A reply of the allocation API, or the CSV export. `place` names it in errors.
Result<std::vector<Allocation>> parse(const std::string& text, const std::string& place);

// Asks the allocation API under `url` for each hour of `window`. A URL that has its own `window`
// parameter is fetched as it is.
Result<std::vector<Allocation>> fetch(const std::string& url, Interval window,
                                      const http::ClientOptions& options);

}  // namespace gputally::opencost
