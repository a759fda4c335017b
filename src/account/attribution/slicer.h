#pragma once

#include <cstddef>

#include "account/records/usage.h"

namespace gputally::attribution {

// The memory that one slice took.
struct SliceCost {
  Interval time;
  std::size_t input_bytes = 0;  // Its series, margins included.
  std::size_t output_bytes = 0;

  void add_output(const records::Period& period);
};

// Cuts a window into slices that fit a budget of memory, learning the fleet's size as it goes.
class Slicer {
 public:
  // Roomy slices take more memory, and repeat less work.
  Slicer(Interval window, bool roomy) : rest_(window), roomy_(roomy) {}

  [[nodiscard]] bool finished() const { return rest_.empty(); }
  Interval next();
  void learn(const SliceCost& cost);

  // Small slices overlap, so that the server works on one while we work on another.
  [[nodiscard]] std::size_t slices_at_once() const { return at_once_; }

 private:
  Interval rest_;
  bool roomy_;
  Duration length_ = 2 * kHour;
  std::size_t at_once_ = 1;
};

}  // namespace gputally::attribution
