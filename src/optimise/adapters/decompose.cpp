#include "optimise/adapters/decompose.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace gputally::adapters {
namespace {

// Each round passes over the matrix twice, and sharpens the directions found in the one before.
constexpr int kRounds = 3;

Matrix random_start(std::size_t rows, std::size_t columns) {
  // Always the same, so that a second run writes the same bytes.
  std::mt19937 random;
  Matrix matrix = Matrix::zeros(rows, columns);
  for (float& value : matrix.values) {
    value = static_cast<float>(random()) * 0x1p-31F - 1;
  }
  return matrix;
}

void scale_rows(Matrix& matrix, const std::vector<float>& spectrum) {
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    const float scale = std::sqrt(spectrum[row]);
    for (float& value : matrix.row(row)) {
      value *= scale;
    }
  }
}

}  // namespace

Result<Decomposition> decompose(const Blas& blas, MatrixView matrix, std::size_t width) {
  width = std::min({width, matrix.rows, matrix.columns});
  Matrix right = random_start(width, matrix.columns);
  Matrix basis = Matrix::zeros(width, matrix.rows);
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0) blas.orthonormalise(right);
    blas.multiply(right.view(), matrix, Blas::Turn::second, basis.view());
    blas.orthonormalise(basis);
    blas.multiply(basis.view(), matrix, Blas::Turn::neither, right.view());
  }
  Blas::Svd svd = TRY(blas.svd(right));
  Matrix left = Matrix::zeros(width, matrix.rows);
  blas.multiply(svd.mix.view(), basis.view(), Blas::Turn::neither, left.view());
  scale_rows(left, svd.values);
  scale_rows(right, svd.values);
  return Decomposition{std::move(svd.values), {std::move(left), std::move(right)}};
}

}  // namespace gputally::adapters
