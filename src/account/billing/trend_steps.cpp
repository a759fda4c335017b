#include "account/billing/trend_steps.h"

namespace gputally::billing {
namespace {

constexpr std::int64_t kMostSteps = 200;

std::vector<Instant> minute_edges(Interval window) {
  const Duration step = window.length() <= kHour ? 2 * kMinute : 5 * kMinute;
  std::vector<Instant> edges;
  for (Instant edge = floor_to(window.start, step); edge < window.end; edge += step) {
    edges.push_back(edge);
  }
  return edges;
}

// A part of a day that divides it, or a number of days.
Duration step_for(Duration length) {
  for (const int hours : {1, 2, 3, 4, 6, 8, 12}) {
    if (length <= kMostSteps * hours * kHour) return hours * kHour;
  }
  return (((length - Duration{1}) / (kMostSteps * kDay)) + 1) * kDay;
}

// Counted afresh from each midnight, so that a change of the clocks shifts no later step.
std::vector<Instant> hour_edges(Interval window, const Calendar& calendar) {
  const Duration step = step_for(window.length());
  const std::int64_t days_per_step = std::max<std::int64_t>(step / kDay, 1);
  std::vector<Instant> edges;
  std::int64_t days = 0;
  for (Interval day = calendar.day_of(window.start); day.start < window.end;
       day = calendar.day_of(day.end)) {
    if (days++ % days_per_step != 0) continue;
    const Instant first = floor_to(day.start, kHour);
    edges.push_back(first);
    const Instant next_first = floor_to(day.end, kHour);
    for (Instant edge = first + step; step < kDay && edge < next_first; edge += step) {
      edges.push_back(edge);
    }
    if (day.end >= window.end) edges.push_back(next_first);
  }
  return edges;
}

}  // namespace

std::vector<Interval> trend_steps(Interval window, const Calendar& calendar) {
  const bool is_short = window.length() <= 3 * kHour;
  std::vector<Interval> steps = {window};
  for (const Instant edge : is_short ? minute_edges(window) : hour_edges(window, calendar)) {
    if (edge <= steps.back().start || edge >= window.end) continue;
    steps.back().end = edge;
    steps.push_back({edge, window.end});
  }
  return steps;
}

}  // namespace gputally::billing
