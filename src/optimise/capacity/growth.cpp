#include "optimise/capacity/growth.h"

#include <algorithm>
#include <vector>

namespace gputally::capacity {
namespace {

constexpr std::size_t kWeek = 7;
constexpr std::size_t kLeastPairs = 5;
// Months of projection would multiply noise, so a trend counts only if most pairs show it.
constexpr double kSteady = 0.8;
// Less than this a month is rounding.
constexpr double kLeastGrowth = 0.001;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Of the last week that was observed, carried forward along `slope` to the last day.
double level_at_end(std::span<const std::optional<double>> days, double slope) {
  double sum = 0;
  std::size_t count = 0;
  for (std::size_t ago = 0; ago < days.size() && count < kWeek; ++ago) {
    const std::optional<double>& day = days[days.size() - 1 - ago];
    if (!day) continue;
    sum += *day + slope * static_cast<double>(ago);
    ++count;
  }
  return sum / static_cast<double>(count);
}

}  // namespace

Growth measure_growth(std::span<const std::optional<double>> days) {
  std::vector<double> slopes;
  for (std::size_t from = 0; from < days.size(); ++from) {
    for (std::size_t to = from + kWeek; to < days.size(); to += kWeek) {
      if (!days[from] || !days[to]) continue;
      slopes.push_back((*days[to] - *days[from]) / static_cast<double>(to - from));
    }
  }
  if (slopes.size() < kLeastPairs) return {};

  Growth growth{.source = Growth::Source::measured};
  const auto rising = std::ranges::count_if(slopes, [](double slope) { return slope > 0; });
  if (static_cast<double>(rising) < kSteady * static_cast<double>(slopes.size())) return growth;
  const double slope = median_of(std::move(slopes));
  const double per_month = slope * in_hours(kMonth) / 24 / level_at_end(days, slope);
  if (per_month >= kLeastGrowth) growth.per_month = per_month;
  return growth;
}

}  // namespace gputally::capacity
