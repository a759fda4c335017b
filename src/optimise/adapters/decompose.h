#pragma once

#include <vector>

#include "optimise/adapters/blas.h"

namespace gputally::adapters {

struct Decomposition {
  // Falling. Taking away the first k factors leaves the matrix's sum of squares less the squares of
  // the first k values, however far the method has converged.
  std::vector<float> spectrum;
  Factors factors;  // Each side holds the square root of its value.
};

// The `width` strongest directions, or all if there are fewer, by a randomized SVD (Halko,
// Martinsson and Tropp, 2011). The last few are inexact: ask for more than are needed.
Result<Decomposition> decompose(const Blas& blas, MatrixView matrix, std::size_t width);

}  // namespace gputally::adapters
