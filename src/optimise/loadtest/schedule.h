#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gputally::loadtest {

struct Arrival {
  double time = 0;      // From the start of the measured part; the lead-in is before it.
  std::size_t row = 0;  // Of the mix, which repeats.
};

struct Schedule {
  std::vector<Arrival> arrivals;  // In order.
  std::size_t measured = 0;
  double duration = 0;  // Of the measured part.
  double lead_in = 0;
};

struct Pace {
  double rate = 0;
  std::size_t requests = 0;
  double lead_in = 0;
};

// Poisson arrivals, given that exactly `pace.requests` of them fall in the time that the rate
// allows. The offered rate is then no matter of luck, and neither is how much they clump.
Schedule poisson_schedule(const Pace& pace, std::uint64_t seed);

// The first of a trace's `times`, which start at 0, stretched alike to the pace's rate. A trace
// that is too short starts again.
Schedule trace_schedule(const Pace& pace, std::span<const double> times, std::uint64_t seed);

// The pace at which trace_schedule keeps the recorded gaps, divided by `speed`, for about `longest`
// or to the trace's end.
Pace recorded_pace(std::span<const double> times, double speed, double longest);

}  // namespace gputally::loadtest
