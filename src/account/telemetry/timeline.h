#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/core/time.h"

namespace gputally::telemetry {

template <class T>
struct Span {
  Interval time;
  T value;
  bool operator==(const Span&) const = default;
};

// A value that changes in steps and can be absent: sorted spans that do not overlap.
template <class T>
using Timeline = std::vector<Span<T>>;

// Adds a span after all the others, joining it to the last where nothing changes.
template <class T>
void append(Timeline<T>& timeline, Interval time, T value) {
  if (time.empty()) return;
  if (!timeline.empty() && timeline.back().time.end == time.start &&
      timeline.back().value == value) {
    timeline.back().time.end = time.end;
  } else {
    timeline.push_back({time, std::move(value)});
  }
}

// The spans that end after `time`.
template <class T>
std::span<const Span<T>> spans_from(const Timeline<T>& timeline, Instant time) {
  const auto end_of = [](const Span<T>& span) { return span.time.end; };
  return {std::ranges::upper_bound(timeline, time, {}, end_of), timeline.end()};
}

template <class T>
const T* value_at(const Timeline<T>& timeline, Instant time) {
  const auto rest = spans_from(timeline, time);
  return !rest.empty() && rest.front().time.start <= time ? &rest.front().value : nullptr;
}

// When the timeline has any value.
template <class T>
Intervals extent_of(const Timeline<T>& timeline) {
  Intervals extent;
  for (const Span<T>& span : timeline) {
    if (!extent.empty() && extent.back().end == span.time.start) {
      extent.back().end = span.time.end;
    } else {
      extent.push_back(span.time);
    }
  }
  return extent;
}

template <class T>
Timeline<T> timeline_of(const Intervals& intervals, const T& value) {
  Timeline<T> timeline;
  for (const Interval& interval : intervals) {
    timeline.push_back({interval, value});
  }
  return timeline;
}

// Lets each value stand up to `reach` into the gap after it, and then into the gap before it.
template <class T>
Timeline<T> stretched(const Timeline<T>& timeline, Duration reach) {
  Timeline<T> filled;
  Instant free_from = kDistantPast;
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    const Instant free_until =
        i + 1 < timeline.size() ? timeline[i + 1].time.start : kDistantFuture;
    const Interval time = timeline[i].time.widened(reach).clipped({free_from, free_until});
    append(filled, time, timeline[i].value);
    free_from = time.end;
  }
  return filled;
}

// A place in a timeline, for a Sweep.
template <class T>
struct Cursor {
  explicit Cursor(const Timeline<T>& timeline) : rest(timeline) {}
  std::span<const Span<T>> rest;
};

// Walks several timelines together, in the longest steps within which none that was read changes:
//
//   for (Sweep sweep(range); sweep.going(); sweep.advance()) {
//     const T* value = sweep.read(cursor);
//     use(sweep.step(), value);
//   }
class Sweep {
 public:
  explicit Sweep(Interval range = kAllTime) : step_(range), end_(range.end) {}

  [[nodiscard]] bool going() const { return step_.start < end_; }
  void advance() { step_ = {step_.end, end_}; }

  // The value now, or null. Shortens the step to the timeline's next change.
  template <class T>
  const T* read(Cursor<T>& cursor) {
    while (!cursor.rest.empty() && cursor.rest.front().time.end <= step_.start) {
      cursor.rest = cursor.rest.subspan(1);
    }
    if (cursor.rest.empty()) return nullptr;
    const Span<T>& span = cursor.rest.front();
    const bool begun = span.time.start <= step_.start;
    step_.end = std::min(step_.end, begun ? span.time.end : span.time.start);
    return begun ? &span.value : nullptr;
  }

  // Final only once every timeline has been read.
  [[nodiscard]] Interval step() const { return step_; }

 private:
  Interval step_;
  Instant end_;
};

// Either timeline's value where it is alone, and `choose(a, b)` where both have one.
template <class T, class Choose>
Timeline<T> merged(Timeline<T> first, Timeline<T> second, Choose choose) {
  if (first.empty()) return second;
  if (second.empty()) return first;
  if (first.back().time.end <= second.front().time.start) {
    for (Span<T>& span : second) {
      append(first, span.time, std::move(span.value));
    }
    return first;
  }
  Timeline<T> both;
  both.reserve(std::max(first.size(), second.size()));
  Cursor in_first(first);
  Cursor in_second(second);
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    const T* a = sweep.read(in_first);
    const T* b = sweep.read(in_second);
    if (a != nullptr && b != nullptr) {
      append(both, sweep.step(), T(choose(*a, *b)));
    } else if (a != nullptr || b != nullptr) {
      append(both, sweep.step(), a != nullptr ? *a : *b);
    }
  }
  return both;
}

// Merges any number, keeping their order. Pairwise, so that thousands take no longer than sorting.
template <class T, class Choose>
Timeline<T> all_merged(std::vector<Timeline<T>> timelines, Choose choose) {
  for (std::size_t stride = 1; stride < timelines.size(); stride *= 2) {
    for (std::size_t i = 0; i + stride < timelines.size(); i += 2 * stride) {
      timelines[i] = merged(std::move(timelines[i]), std::move(timelines[i + stride]), choose);
    }
  }
  return timelines.empty() ? Timeline<T>{} : std::move(timelines.front());
}

// `top`, with `bottom` showing through its gaps.
template <class T>
Timeline<T> overlaid(Timeline<T> top, Timeline<T> bottom) {
  return merged(std::move(top), std::move(bottom), [](const T& a, const T& /*b*/) { return a; });
}

}  // namespace gputally::telemetry
