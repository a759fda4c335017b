#pragma once

#include <chrono>

#include "base/core/time.h"

namespace gputally {

class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Deadline(Duration from_now) : end_(Clock::now() + from_now) {}

  [[nodiscard]] bool passed() const { return Clock::now() >= end_; }
  // An earlier one, which leaves time for what follows.
  [[nodiscard]] Deadline share(double fraction) const {
    return Deadline(std::chrono::duration_cast<Duration>((end_ - Clock::now()) * fraction));
  }

 private:
  Clock::time_point end_;
};

}  // namespace gputally
