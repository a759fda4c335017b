#include "optimise/loadtest/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gputally::loadtest {

std::optional<double> Summary::at(std::optional<double> percentile) const {
  if (!percentile) return mean;
  const auto found = percentiles.find(*percentile);
  if (found == percentiles.end()) return std::nullopt;
  return found->second;
}

double percentile_of(std::span<double> samples, double percentile) {
  const double rank = std::ceil(percentile / 100 * static_cast<double>(samples.size()) - 1e-9);
  const auto place = samples.begin() + static_cast<std::ptrdiff_t>(std::max(rank, 1.0)) - 1;
  std::ranges::nth_element(samples, place);
  return *place;
}

Summary summarise(std::vector<double> samples, const Objectives& objectives) {
  if (samples.empty()) return {};
  std::vector<double> wanted{50, 90, 95, 99, 100};
  for (const Objective& objective : objectives) {
    if (objective.percentile) wanted.push_back(*objective.percentile);
  }
  Summary summary;
  summary.mean = std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
  for (const double percentile : wanted) {
    summary.percentiles[percentile] = percentile_of(samples, percentile);
  }
  return summary;
}

}  // namespace gputally::loadtest
