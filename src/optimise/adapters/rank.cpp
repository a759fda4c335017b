#include "optimise/adapters/rank.h"

#include <algorithm>
#include <cmath>

namespace gputally::adapters {
namespace {

// Noise has values that lie close together, so a fall by this factor ends the signal.
constexpr double kLeastFall = 1.5;

}  // namespace

double Spectrum::residual(std::size_t rank) const {
  double kept = 0;
  for (std::size_t index = 0; index < std::min(rank, values.size()); ++index) {
    kept += double{values[index]} * values[index];
  }
  const double left = std::max(difference.change * difference.change - kept, 0.0);
  return std::hypot(std::sqrt(left), difference.factor_error * std::sqrt(kept));
}

bool Spectrum::fits(std::size_t rank) const {
  return residual(rank) <= kFloorMargin * difference.noise_floor();
}

std::optional<std::size_t> Spectrum::rank(std::size_t most) const {
  most = std::min(most, values.size());
  if (!fits(most)) return std::nullopt;
  std::size_t rank = 0;
  while (!fits(rank)) {
    ++rank;
  }
  // Below this a value is lost in the arithmetic of f32, whatever the checkpoint's precision.
  const double faintest = std::max(difference.rounding_peak, 0x1p-10 * difference.change);
  for (std::size_t count = rank + 1; count <= most && values[count - 1] > faintest; ++count) {
    if (count < values.size() && values[count - 1] > kLeastFall * values[count]) rank = count;
  }
  return rank;
}

bool Spectrum::could_fit(std::size_t known, std::size_t most) const {
  const double last = values[known - 1];
  const double left =
      std::pow(residual(known), 2) - static_cast<double>(most - known) * last * last;
  return left <= std::pow(kFloorMargin * difference.noise_floor(), 2);
}

}  // namespace gputally::adapters
