#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimise/adapters/extract.h"

namespace gputally::adapters {

struct WeightRequest {
  Path base;
  Path tuned;
  Path adapter;
  double most_residual = 0;  // The share of a tensor's change that may be left, beyond noise.
  Progress progress;
};

struct WeightCheck {
  // Frobenius norms of the distance to the tuned tensor. Unknown where the shapes differ.
  struct Tensor {
    std::string name;
    std::optional<double> change;    // The bare base's.
    std::optional<double> residual;  // With the adapter.
    double noise_floor = 0;
    bool passed = true;
  };

  std::vector<Tensor> tensors;
  double change = 0;
  double residual = 0;
  double noise_floor = 0;
  std::vector<std::string> faults;  // It passed if there are none.
  std::vector<std::string> notes;
};

// Adds the adapter, as it is stored, to the base, and compares every tensor with the fine-tune's.
Result<WeightCheck> check_weights(const WeightRequest& request);

}  // namespace gputally::adapters
