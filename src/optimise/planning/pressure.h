#pragma once

#include <algorithm>
#include <limits>
#include <tuple>
#include <vector>

#include "optimise/planning/local_search.h"

// The stretch of time in which work presses hardest on the free cards.
namespace gputally::planning {

using Work = __int128;  // Cards times milliseconds.

// A task as far as its work counts.
struct Load {
  Span window;
  Time runtime = 0;
  int gpus = 0;
  bool interruptible = false;
  std::size_t job = 0;

  // Where its work after `from` lies, if as much as can be comes before and the rest comes late.
  [[nodiscard]] Span forced_after(Time from) const {
    const Time left = runtime - std::max<Time>(from - window.start, 0);
    const Time start = interruptible ? window.end - left : std::max(from, window.end - runtime);
    return {start, start + left};
  }

  [[nodiscard]] Work work_inside(Span span) const {
    const Span forced = forced_after(span.start);
    return Work{gpus} * std::max<Time>(std::min(forced.end, span.end) - forced.start, 0);
  }
};

// The tasks that can only run in some pools, and what is free there, in whole blocks of cards.
struct Balance {
  std::vector<Load> loads;
  Steps free;
};

struct Stretch {
  Span span;
  Work needed = 0;
  Work available = 0;

  [[nodiscard]] bool overloaded() const { return needed > available; }
  [[nodiscard]] double pressure() const {
    if (available == 0) return needed == 0 ? 0 : std::numeric_limits<double>::infinity();
    return static_cast<double>(needed) / static_cast<double>(available);
  }
  // Of equals the longer, which makes the plainer proof.
  [[nodiscard]] bool tighter_than(const Stretch& other) const {
    return std::tuple(overloaded(), pressure(), needed) >
           std::tuple(other.overloaded(), other.pressure(), other.needed);
  }
};

Stretch tightest(const Balance& balance, Effort effort, const Deadline& deadline);

}  // namespace gputally::planning
