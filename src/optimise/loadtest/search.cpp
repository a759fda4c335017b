#include "optimise/loadtest/search.h"

#include <algorithm>
#include <cmath>

#include "optimise/loadtest/judge.h"

namespace gputally::loadtest {
namespace {

constexpr double kCloseEnough = 1.03;

// A saturated server shows its capacity directly. The limit is usually near that, so the search
// starts just under it and takes small steps. Outside this range the guess has proved wrong.
constexpr double kFirstShareOfCapacity = 0.96;
constexpr double kLeastShareOfCapacity = 0.88;
constexpr double kMostShareOfCapacity = 1.15;
constexpr double kSmallStep = 1.06;

struct Bound {
  double rate = 0;
  bool firm = false;  // Shown by a full stage.
};

struct Bracket {
  std::optional<Bound> passes;
  std::optional<Bound> fails;

  [[nodiscard]] bool holds(double rate) const {
    return (!passes || rate > passes->rate) && (!fails || rate < fails->rate);
  }
};

// Full stages have the first word. Scouts only narrow what those leave open.
Bracket bracket_of(const std::vector<Stage>& stages, const Objectives& objectives) {
  Bracket bracket;
  for (const bool scouts : {false, true}) {
    for (const bool passing : {false, true}) {
      for (const Stage& stage : stages) {
        if (stage.scout != scouts || judge(stage, objectives).passed() != passing) continue;
        if (!bracket.holds(stage.load())) continue;
        (passing ? bracket.passes : bracket.fails) = Bound{stage.load(), !scouts};
      }
    }
  }
  return bracket;
}

// Zero, unless a scout saturated the server.
double capacity_of(const std::vector<Stage>& stages) {
  double capacity = 0;
  for (const Stage& stage : stages) {
    const bool saturated = stage.queue_grows && stage.completed == stage.requests();
    if (stage.scout && saturated) capacity = stage.achieved_rate;
  }
  return capacity;
}

double rate_between(const Bound& passes, const Bound& fails, double capacity) {
  const double halfway = std::sqrt(passes.rate * fails.rate);
  if (!fails.firm && passes.rate < capacity * kMostShareOfCapacity) {
    return std::min(halfway, passes.rate * kSmallStep);
  }
  if (!passes.firm && capacity > 0 && fails.rate > capacity * kLeastShareOfCapacity) {
    return std::max(halfway, fails.rate / kSmallStep);
  }
  return halfway;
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

  const double capacity = capacity_of(stages);
  const double guess = capacity * kFirstShareOfCapacity;
  const bool is_open = guess < fails->rate && guess > (passes ? passes->rate * kCloseEnough : 0);
  if (!fails->firm && is_open) return Step{guess};
  if (!passes) {
    if (fails->rate <= range.lowest * kCloseEnough) return std::nullopt;
    return Step{std::max(fails->rate / 2, range.lowest), true};
  }
  if (fails->rate > passes->rate * kCloseEnough)
    return Step{rate_between(*passes, *fails, capacity)};
  if (!passes->firm) return Step{passes->rate};
  if (!fails->firm) return Step{fails->rate};
  return std::nullopt;
}

}  // namespace gputally::loadtest
