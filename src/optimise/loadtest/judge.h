#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimise/loadtest/stage.h"

namespace gputally::loadtest {

// What can fail a stage that meets its objectives.
inline constexpr const char* kGrowingQueue = "growing queue";
inline constexpr const char* kFellBehind = "behind schedule";

struct Check {
  Objective objective;
  std::optional<double> value;
  // Unknown, which does not pass, if there is no value and no other percentile settles it.
  std::optional<bool> met;
};

struct Verdict {
  std::vector<Check> checks;  // In the order of `with_error_limit`.
  // Objectives as typed, the one missed by most first; then kGrowingQueue and kFellBehind.
  std::vector<std::string> missed;
  // This program could not send fast enough, so the stage says nothing of the server.
  bool sender_saturated = false;

  [[nodiscard]] bool passed() const { return missed.empty(); }
};

Verdict judge(const Stage& stage, const Objectives& objectives);

// Stages are given by their index.
struct Conclusion {
  std::vector<Verdict> verdicts;
  std::optional<std::size_t> best;      // The passing stage that achieved most.
  std::optional<std::size_t> limiting;  // The failing one next above it.
  // What that one missed. Unknown if the server never failed: the best rate is then a lower limit.
  std::optional<std::string> binding;
};

Conclusion conclude(const std::vector<Stage>& stages, const Objectives& objectives);

}  // namespace gputally::loadtest
