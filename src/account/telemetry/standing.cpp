#include "account/telemetry/standing.h"

#include <algorithm>

namespace gputally::telemetry {
namespace {

constexpr Duration kAlwaysBridged = 5 * kMinute;
constexpr int kBridgedIntervals = 3;
constexpr std::size_t kNeighbours = 5;

// The end of a sample whose next scrape is over five minutes away.
Instant end_before_pause(std::span<const Instant> times, std::size_t index, Instant next_scrape) {
  const Duration usual = usual_interval(times, index);
  const Duration pause = next_scrape - times[index];
  if (pause <= std::min(kBridgedIntervals * usual, kHorizon)) return next_scrape;
  return times[index] + usual;
}

}  // namespace

Result<void> read_samples(const prometheus::Series& series, Interval range,
                          prometheus::Samples& out) {
  if (series.read(range, out)) return {};
  return failure("the samples of " + series.name().to_string() + " are damaged",
                 "Try again; if it persists, try --protocol json.");
}

Duration usual_interval(std::span<const Instant> times, std::size_t index) {
  const std::size_t first = index - std::min(index, kNeighbours);
  const std::size_t last = std::min(index + kNeighbours, times.size() - 1);
  std::vector<Duration> intervals;
  for (std::size_t i = first; i < last; ++i) {
    if (times[index] - times[i] <= kHorizon && times[i + 1] - times[index] <= kHorizon) {
      intervals.push_back(times[i + 1] - times[i]);
    }
  }
  if (intervals.empty()) return kMinute;
  std::ranges::sort(intervals);
  return (intervals[(intervals.size() - 1) / 2] + intervals[intervals.size() / 2]) / 2;
}

Timeline<double> standing(const prometheus::Samples& samples, std::span<const Instant> scrapes) {
  const std::vector<Instant>& times = samples.times;
  const std::vector<double>& values = samples.values;
  if (times.empty()) return {};

  // This loop sees every sample that the program reads, so it writes into room that is kept.
  thread_local Timeline<double> room;
  if (room.size() < times.size()) room.resize(times.size());
  const auto first = room.begin();
  auto after = first;
  auto next = std::ranges::lower_bound(scrapes, times[0]);
  for (std::size_t i = 0; i < times.size(); ++i) {
    const Instant start = times[i];
    const double value = values[i];
    while (next != scrapes.end() && *next <= start) {
      ++next;
    }
    // Most samples come on time and repeat the one before.
    while (i + 1 < times.size() && values[i + 1] == value && *next == times[i + 1] &&
           *next - times[i] <= kAlwaysBridged) {
      ++i;
      ++next;
    }
    Instant end = next == scrapes.end() ? kDistantFuture : *next;
    if (end - times[i] > kAlwaysBridged) end = end_before_pause(times, i, end);

    if (after != first && after[-1].time.end == start && after[-1].value == value) {
      after[-1].time.end = end;
    } else {
      *after++ = {{start, end}, value};
    }
  }
  return {first, after};
}

void add_scrapes(std::vector<Instant>& scrapes, std::span<const Instant> times) {
  if (times.empty()) return;
  const auto overlap = std::ranges::lower_bound(scrapes, times.front()) - scrapes.begin();
  const auto before = static_cast<std::ptrdiff_t>(scrapes.size());
  scrapes.insert(scrapes.end(), times.begin(), times.end());
  if (overlap == before) return;
  std::inplace_merge(scrapes.begin() + overlap, scrapes.begin() + before, scrapes.end());
  scrapes.erase(std::unique(scrapes.begin() + overlap, scrapes.end()), scrapes.end());
}

}  // namespace gputally::telemetry
