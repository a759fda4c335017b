#include "base/core/time.h"

namespace gputally {

Intervals united(std::vector<Interval> intervals) {
  std::ranges::sort(intervals);
  Intervals joined;
  for (const Interval& interval : intervals) {
    if (interval.empty()) continue;
    if (!joined.empty() && interval.start <= joined.back().end) {
      joined.back().end = std::max(joined.back().end, interval.end);
    } else {
      joined.push_back(interval);
    }
  }
  return joined;
}

Intervals without(const Intervals& kept, const Intervals& removed) {
  Intervals left;
  for (Interval rest : kept) {
    auto hole = std::ranges::upper_bound(removed, rest.start, {}, &Interval::end);
    for (; hole != removed.end() && hole->start < rest.end; ++hole) {
      if (rest.start < hole->start) left.push_back({rest.start, hole->start});
      rest.start = hole->end;
    }
    if (!rest.empty()) left.push_back(rest);
  }
  return left;
}

Intervals clipped(const Intervals& intervals, Interval to) {
  Intervals inside;
  auto interval = std::ranges::upper_bound(intervals, to.start, {}, &Interval::end);
  for (; interval != intervals.end() && interval->start < to.end; ++interval) {
    inside.push_back(interval->clipped(to));
  }
  return inside;
}

Duration total_length(const Intervals& intervals) {
  Duration total{};
  for (const Interval& interval : intervals) {
    total += interval.length();
  }
  return total;
}

}  // namespace gputally
