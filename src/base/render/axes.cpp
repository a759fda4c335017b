#include "base/render/axes.h"

#include <algorithm>
#include <cmath>

namespace gputally::render {
namespace {

constexpr Duration kShortestMonth = 28 * kDay;

// Days and months differ in length, so ticks are found by walking the calendar.
template <class PeriodOf>
std::vector<Tick> period_ticks(Interval span, const Calendar& calendar, std::int64_t stride,
                               const std::string& pattern, PeriodOf period_of) {
  std::vector<Tick> ticks;
  std::int64_t seen = 0;
  for (Instant time = period_of(span.start).start; time < span.end; time = period_of(time).end) {
    if (time < span.start || seen++ % stride != 0) continue;
    ticks.push_back({time, calendar.format(time, pattern)});
  }
  return ticks;
}

std::vector<Tick> clock_ticks(Interval span, const Calendar& calendar, Duration step) {
  std::vector<Tick> ticks;
  for (Interval day = calendar.day_of(span.start); day.start < span.end;
       day = calendar.day_of(day.end)) {
    // Half a step short of midnight, so that a day of 25 hours gets no extra tick beside it.
    for (Instant time = day.start; time + step / 2 < day.end; time += step) {
      if (!span.contains(time)) continue;
      ticks.push_back({time, calendar.format(time, time == day.start ? "%e %b" : "%H:%M")});
    }
  }
  return ticks;
}

std::int64_t times_into(Duration whole, Duration part) {
  return (whole + part - Duration{1}) / part;
}

}  // namespace

Scale scale_for(double highest, int most_steps) {
  if (!(highest > 0)) return {};
  // Shaved, so that rounding noise above a round value does not add a step.
  const double needed = highest * (1 - 1e-6);
  const double power = std::pow(10.0, std::floor(std::log10(needed / most_steps)));
  double step = 10 * power;
  for (const double multiple : {5, 2, 1}) {
    if (multiple * power * most_steps >= needed) step = multiple * power;
  }
  return {step, static_cast<int>(std::ceil(needed / step)),
          std::max(0, static_cast<int>(std::ceil(-std::log10(step) - 1e-9)))};
}

std::vector<Tick> time_ticks(Interval span, const Calendar& calendar, int most) {
  const Duration least = span.length() / most;
  for (const int minutes : {1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720}) {
    if (minutes * kMinute >= least) return clock_ticks(span, calendar, minutes * kMinute);
  }
  if (least < kShortestMonth / 2) {
    return period_ticks(span, calendar, times_into(least, kDay), "%e %b",
                        [&](Instant time) { return calendar.day_of(time); });
  }
  return period_ticks(span, calendar, times_into(least, kShortestMonth), "%b %Y",
                      [&](Instant time) { return calendar.month_of(time); });
}

double position_in(Interval span, Instant time) {
  if (span.empty()) return 0;
  return std::clamp(in_hours(time - span.start) / in_hours(span.length()), 0.0, 1.0);
}

}  // namespace gputally::render
