#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "account/telemetry/standing.h"
#include "account/telemetry/timeline.h"

// Settles what several series say about one fact, as when a pod is recreated under the same name or
// two Prometheus replicas scrape at different moments.
namespace gputally::telemetry {

using SeriesList = std::vector<const prometheus::Series*>;

namespace detail {

template <class T>
struct Witness {
  std::vector<Instant> times;
  Timeline<T> says;
};

template <class T>
struct Testimony {
  const std::vector<Instant>* times;
  const T* value;
};

// Within `range` the same series stand and disagree, so each new sample may change the winner.
template <class T>
void append_newest(Timeline<T>& settled, Interval range, const std::vector<Testimony<T>>& heard) {
  while (!range.empty()) {
    const T* winner = nullptr;
    Instant newest = kDistantPast;
    Instant next = range.end;
    for (const Testimony<T>& one : heard) {
      const auto after = std::ranges::upper_bound(*one.times, range.start);
      if (after != one.times->end()) next = std::min(next, *after);
      if (*(after - 1) >= newest) {
        newest = *(after - 1);
        winner = one.value;
      }
    }
    append(settled, {range.start, next}, *winner);
    range.start = next;
  }
}

template <class T>
Timeline<T> settle(const std::vector<Witness<T>>& witnesses) {
  std::vector<Cursor<T>> cursors;
  cursors.reserve(witnesses.size());
  for (const Witness<T>& witness : witnesses) {
    cursors.emplace_back(witness.says);
  }
  Timeline<T> settled;
  std::vector<Testimony<T>> heard;
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    heard.clear();
    for (std::size_t i = 0; i < cursors.size(); ++i) {
      if (const T* value = sweep.read(cursors[i])) heard.push_back({&witnesses[i].times, value});
    }
    if (heard.empty()) continue;
    const auto agrees = [&](const Testimony<T>& one) { return *one.value == *heard[0].value; };
    if (std::ranges::all_of(heard, agrees)) {
      append(settled, sweep.step(), *heard[0].value);
    } else {
      append_newest(settled, sweep.step(), heard);
    }
  }
  return settled;
}

}  // namespace detail

// Times each series by its own samples, turns it into `meaning(name, value)`, and lets the newest
// sample win where they disagree. On a tie the later in `series` wins.
template <class Meaning,
          class T = std::invoke_result_t<Meaning, const prometheus::SeriesName&, double>>
Result<Timeline<T>> newest_of(const SeriesList& series, Interval range, Meaning meaning) {
  thread_local prometheus::Samples samples;
  std::vector<detail::Witness<T>> witnesses(series.size());
  for (std::size_t i = 0; i < series.size(); ++i) {
    TRY(read_samples(*series[i], range, samples));
    for (const Span<double>& span : standing(samples, samples.times)) {
      append(witnesses[i].says, span.time, meaning(series[i]->name(), span.value));
    }
    if (series.size() == 1) return std::move(witnesses[0].says);
    witnesses[i].times = samples.times;
  }
  return detail::settle(witnesses);
}

}  // namespace gputally::telemetry
