#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "optimise/adapters/difference.h"

namespace gputally::adapters {

// The noise floor is an expectation, so a residual may pass it by this much.
inline constexpr double kFloorMargin = 1.05;

// Changes so faint that all of them lie under the floor would pass with any adapter, or none. So
// an adapter must also take away half of their sum of squares.
inline constexpr double kMostResidualShare = 0.7071;

// A change and its strongest singular values.
struct Spectrum {
  Difference difference;
  std::vector<float> values;

  // What the best adapter of that rank leaves, once it is stored.
  [[nodiscard]] double residual(std::size_t rank) const;
  [[nodiscard]] bool fits(std::size_t rank) const;

  // The rank that the change was made with, if one of at most `most` leaves only noise. It may
  // pass the lowest that fits: a direction can stand clear of the noise and yet add little to it.
  [[nodiscard]] std::optional<std::size_t> rank(std::size_t most) const;

  // Whether rank `most` could fit, were all values after the first `known` as large as the last.
  [[nodiscard]] bool could_fit(std::size_t known, std::size_t most) const;
};

}  // namespace gputally::adapters
