#pragma once

#include <cstddef>
#include <optional>

#include "optimise/adapters/model.h"
#include "optimise/adapters/rank.h"

namespace gputally::adapters {

struct RankSearch {
  static constexpr std::size_t kUsualMost = 256;

  std::size_t most = kUsualMost;
  bool fixed = false;  // The adapter has rank `most`, whatever the spectrum says.
  bool lossy = false;  // A tensor that does not fit is still factored, at rank `most`.
};

struct Analysis {
  Spectrum spectrum;  // It has values only for a changed tensor that may be factored.
  Factors factors;
};

// Compares one pair and, if it has changed, widens an SVD until the rank is plain.
Result<Analysis> analyse(const Pair& pair, const RankSearch& search, Scratch& scratch);

// The first half of that. A difference that may be factored is left in `held`.
Result<Difference> compare(const Pair& pair, Scratch& scratch, MatrixView& held);

}  // namespace gputally::adapters
