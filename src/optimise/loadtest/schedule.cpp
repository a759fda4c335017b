#include "optimise/loadtest/schedule.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace gputally::loadtest {
namespace {

std::vector<double> random_times(std::size_t count, double length, std::mt19937_64& random) {
  std::vector<double> times(count);
  std::ranges::generate(times, [&] { return std::uniform_real_distribution(0.0, length)(random); });
  std::ranges::sort(times);
  return times;
}

// The mean wait at a server that these arrivals keep nine-tenths busy.
double clumping_of(const std::vector<double>& times, double length) {
  const double service = 0.9 * length / static_cast<double>(times.size());
  double free_at = 0;
  double waited = 0;
  for (const double time : times) {
    waited += std::max(0.0, free_at - time);
    free_at = std::max(free_at, time) + service;
  }
  return waited / static_cast<double>(times.size());
}

// A few hundred arrivals may by chance be so clumped, or so even, as to move the answer by a tenth.
// So of several draws, this is the one in the middle. A long stage evens out by itself.
std::vector<double> typical_times(std::size_t count, double length, std::mt19937_64& random) {
  constexpr std::size_t kMostDraws = 31;
  constexpr std::size_t kMostTimes = 300'000;
  std::vector<std::pair<double, std::vector<double>>> draws;
  do {
    std::vector<double> times = random_times(count, length, random);
    const double clumping = clumping_of(times, length);
    draws.emplace_back(clumping, std::move(times));
  } while (draws.size() < kMostDraws && (draws.size() + 1) * count <= kMostTimes);
  std::ranges::sort(draws);
  return std::move(draws[draws.size() / 2].second);
}

// Every stage measures the mix from its first row, so the lead-in takes the rows that follow.
Schedule with_lead_in(const Pace& pace, const std::vector<double>& times, std::mt19937_64& random) {
  Schedule schedule{.measured = pace.requests,
                    .duration = static_cast<double>(pace.requests) / pace.rate};
  const auto count = static_cast<std::size_t>(std::ceil(pace.lead_in * pace.rate - 0.5));
  if (count > 0) schedule.lead_in = pace.lead_in;
  for (const double time : random_times(count, pace.lead_in, random)) {
    schedule.arrivals.push_back({time - pace.lead_in, pace.requests + schedule.arrivals.size()});
  }
  for (std::size_t row = 0; row < times.size(); ++row) {
    schedule.arrivals.push_back({times[row], row});
  }
  return schedule;
}

// A trace starts again one mean gap after its last request.
double time_of_row(std::span<const double> times, std::size_t row) {
  const auto size = static_cast<double>(times.size());
  const std::size_t laps = row / times.size();
  return times[row % times.size()] + static_cast<double>(laps) * times.back() * size / (size - 1);
}

}  // namespace

Schedule poisson_schedule(const Pace& pace, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const double duration = static_cast<double>(pace.requests) / pace.rate;
  return with_lead_in(pace, typical_times(pace.requests, duration, random), random);
}

Schedule trace_schedule(const Pace& pace, std::span<const double> times, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const double recorded = time_of_row(times, pace.requests);
  const double duration = static_cast<double>(pace.requests) / pace.rate;
  std::vector<double> stretched(pace.requests);
  for (std::size_t row = 0; recorded > 0 && row < pace.requests; ++row) {
    stretched[row] = time_of_row(times, row) * duration / recorded;
  }
  return with_lead_in(pace, stretched, random);
}

Pace recorded_pace(std::span<const double> times, double speed, double longest) {
  const auto end = std::ranges::upper_bound(times, longest * speed);
  const auto requests = static_cast<std::size_t>(end - times.begin());
  return {static_cast<double>(requests) * speed / time_of_row(times, requests), requests};
}

}  // namespace gputally::loadtest
