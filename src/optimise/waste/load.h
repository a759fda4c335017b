#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optimise/waste/plan.h"

namespace gputally::waste {

// The replicas' worth of work in each minute of the window, or kNotKnown.
class Load {
 public:
  explicit Load(Interval window);

  // By its requests over its capacity where both are known, else by busy time, which overstates an
  // engine that batches; and never less than its KV caches take. Absent for a workload that is no
  // service, was too little observed, or had a queue, which hides how much was asked of it.
  static std::optional<Load> of(const Subject& subject, const Plan& plan);

  void add(const Load& other);

  [[nodiscard]] double peak() const { return peak_of(values_); }
  [[nodiscard]] double mean() const;
  [[nodiscard]] Instant peak_time() const;
  // The peak that this and `other` would have together.
  [[nodiscard]] double joint_peak(const Load& other) const;

  // The fewest replicas of which the peak takes no more than `usable` each.
  [[nodiscard]] int replicas_for(double usable) const { return replicas_for(peak(), usable); }

  // Against a move's replicas, each of which can carry `capacity` and was planned to carry
  // `usable`.
  [[nodiscard]] Replay replay(std::string name, const Move& move, double capacity,
                              double usable) const;

 private:
  static double peak_of(std::span<const float> values);
  static int replicas_for(double peak, double usable);

  Minute first_;
  std::vector<float> values_;
};

// Whether its load comes from requests and a stated capacity.
bool has_capacity(const Subject& subject);

}  // namespace gputally::waste
