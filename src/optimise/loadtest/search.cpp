#include "optimise/loadtest/search.h"

#include <algorithm>
#include <cmath>

#include "optimise/loadtest/judge.h"

namespace gputally::loadtest {
namespace {

constexpr double kCloseEnough = 1.03;
// A saturated server shows its capacity directly, and the limit is usually just under it.
constexpr double kFirstTryOfCapacity = 0.96;
constexpr double kSmallStep = 1.06;
// A server that has passed well above that capacity only thrashed when it was overloaded.
constexpr double kMostOfCapacity = 1.15;

struct Bound {
  double rate = 0;
  bool firm = false;  // Shown by a full stage.
  std::optional<double> capacity;
};

struct Bracket {
  std::optional<Bound> passes;
  std::optional<Bound> fails;

  [[nodiscard]] bool holds(double rate) const {
    return (!passes || rate > passes->rate) && (!fails || rate < fails->rate);
  }
};

Bound bound_of(const Stage& stage) {
  Bound bound{*stage.offered_rate, !stage.scout};
  const bool saturated = stage.queue_grows && stage.completed == stage.requests();
  if (stage.scout && saturated) bound.capacity = std::min(stage.achieved_rate, bound.rate);
  return bound;
}

// Halfway, unless the limit is known to be near.
double rate_between(const Bound& passes, const Bound& fails) {
  const double halfway = std::sqrt(passes.rate * fails.rate);
  const bool near = fails.capacity && passes.rate < *fails.capacity * kMostOfCapacity;
  return near ? std::min(halfway, passes.rate * kSmallStep) : halfway;
}

// Full stages have the first word. Scouts only narrow what those leave open.
Bracket bracket_of(const std::vector<Stage>& stages, const Objectives& objectives) {
  Bracket bracket;
  for (const bool scouts : {false, true}) {
    for (const bool passing : {false, true}) {
      for (const Stage& stage : stages) {
        if (stage.scout != scouts || judge(stage, objectives).passed() != passing) continue;
        const Bound bound = bound_of(stage);
        if (bracket.holds(bound.rate)) (passing ? bracket.passes : bracket.fails) = bound;
      }
    }
  }
  return bracket;
}

}  // namespace

std::optional<Step> next_step(const std::vector<Stage>& stages, const Objectives& objectives,
                              const SearchRange& range) {
  const auto [passes, fails] = bracket_of(stages, objectives);
  if (!passes && !fails) return Step{range.start, true};
  if (!fails) {
    if (passes->rate < range.highest) return Step{std::min(2 * passes->rate, range.highest), true};
    if (passes->firm) return std::nullopt;
    return Step{passes->rate};
  }

  if (fails->capacity) {
    const double rate = *fails->capacity * kFirstTryOfCapacity;
    if (!passes || rate > passes->rate * kCloseEnough) return Step{rate};
  }
  if (!passes) {
    if (fails->rate <= range.lowest * kCloseEnough) return std::nullopt;
    return Step{std::max(fails->rate / 2, range.lowest), true};
  }
  if (fails->rate > passes->rate * kCloseEnough) return Step{rate_between(*passes, *fails)};
  if (!passes->firm) return Step{passes->rate};
  if (!fails->firm) return Step{fails->rate};
  return std::nullopt;
}

}  // namespace gputally::loadtest
