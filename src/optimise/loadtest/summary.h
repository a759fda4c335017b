#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "optimise/loadtest/objective.h"

namespace gputally::loadtest {

// What is known of some timings. With no samples, nothing is.
struct Summary {
  std::optional<double> mean;
  std::map<double, double> percentiles;  // 100 is the greatest.

  // The mean, without a percentile.
  [[nodiscard]] std::optional<double> at(std::optional<double> percentile) const;
};

// By nearest rank, so that it is within a limit exactly when that share of the samples is. There
// must be a sample, and their order changes.
double percentile_of(std::span<double> samples, double percentile);

// With p50, p90, p95, p99, p100 and those that `objectives` name.
Summary summarise(std::vector<double> samples, const Objectives& objectives = {});

}  // namespace gputally::loadtest
