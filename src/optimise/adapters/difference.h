#pragma once

#include <memory>
#include <string>

#include "io/tensors/tensor.h"
#include "optimise/adapters/matrix.h"

namespace gputally::adapters {

// How a tuned tensor differs from its base. Sizes are Frobenius norms.
struct Difference {
  double change = 0;  // Zero also where the tuned one is only the base's cast to another type.
  double base_size = 0;
  double tuned_size = 0;
  // What rounding to the tuned one's precision leaves of any change to the rows that changed,
  double rounding = 0;
  // and about the largest singular value that such noise can have.
  double rounding_peak = 0;
  // The share of a product that is lost by storing both its factors in the tuned one's type.
  double factor_error = 0;
  std::string base_digest;
  std::string tuned_digest;

  // The most that a perfect adapter would leave unexplained: that rounding, and its own 16 bits.
  [[nodiscard]] double noise_floor() const;
};

// Room for one difference at a time. Pages are touched only for tensors that differ.
class Scratch {
 public:
  MatrixView hold(std::size_t rows, std::size_t columns);

 private:
  std::unique_ptr<float[]> values_;
  std::size_t size_ = 0;
};

// Streams two tensors of one shape, on all cores. Unless `change` is zero, `into` ends up holding
// tuned − base; leave it out to only compare. NaN and infinity are errors.
Result<Difference> subtract(const tensors::Tensor& base, const tensors::Tensor& tuned,
                            MatrixView into = {});

// As in Difference, for one tensor alone.
Result<std::string> digest_of(const tensors::Tensor& tensor);

}  // namespace gputally::adapters
