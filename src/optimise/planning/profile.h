#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "optimise/planning/instance.h"

namespace gputally::planning {

// Cards over time, mostly the free ones of a node. The searches spend their time here.
class Profile {
 public:
  explicit Profile(Steps steps) : steps_(std::move(steps)) {}

  // Only right within `span`, and quicker to copy.
  [[nodiscard]] Profile clipped(Span span) const {
    Steps part(steps_.begin() + index_at(span.start), steps_.begin() + index_at(span.end) + 1);
    part.front().from = -kNever;
    return Profile(std::move(part));
  }

  void add(Span span, int gpus) {
    if (span.empty()) return;
    const std::ptrdiff_t first = split(index_at(span.start), span.start);
    std::ptrdiff_t last = first;
    while (end_of(last) <= span.end) {
      ++last;
    }
    last = split(last, span.end);
    for (std::ptrdiff_t step = first; step < last; ++step) {
      steps_[step].gpus += gpus;
    }
    join(last);
    join(first);
  }

  // The first start in `window` from which there are `gpus` for `length`.
  [[nodiscard]] std::optional<Time> earliest(Span window, Time length, int gpus) const {
    Time start = window.start;
    for (std::ptrdiff_t step = index_at(start); start + length <= window.end; ++step) {
      if (steps_[step].gpus < gpus) {
        start = end_of(step);
      } else if (end_of(step) >= start + length) {
        return start;
      }
    }
    return std::nullopt;
  }

  // The first time in `span` from which there are `gpus` up to its end.
  [[nodiscard]] Time clear_from(Span span, int gpus) const {
    if (span.empty()) return span.start;
    for (std::ptrdiff_t step = index_at(span.end - 1);; --step) {
      if (steps_[step].gpus < gpus) return std::min(end_of(step), span.end);
      if (steps_[step].from <= span.start) return span.start;
    }
  }

  // Calls `visit` with each level stretch of `span` and its cards.
  template <class Visit>
  void for_each(Span span, Visit visit) const {
    for (std::ptrdiff_t step = index_at(span.start); !span.empty(); ++step) {
      const Time end = std::min(end_of(step), span.end);
      visit(Span{span.start, end}, steps_[step].gpus);
      span.start = end;
    }
  }

  [[nodiscard]] int most(Span span) const {
    int highest = 0;
    for_each(span, [&](Span /*stretch*/, int gpus) { highest = std::max(highest, gpus); });
    return highest;
  }

  bool operator==(const Profile&) const = default;

 private:
  [[nodiscard]] std::ptrdiff_t index_at(Time time) const {
    // Without a branch, since the processor cannot predict this one.
    std::ptrdiff_t index = 0;
    for (std::ptrdiff_t count = std::ssize(steps_); count > 1; count -= count / 2) {
      index += steps_[index + count / 2].from <= time ? count / 2 : 0;
    }
    return index;
  }

  [[nodiscard]] Time end_of(std::ptrdiff_t step) const {
    return step + 1 < std::ssize(steps_) ? steps_[step + 1].from : kNever;
  }

  // Makes a step start at `time`, which lies in `step`, and returns it.
  std::ptrdiff_t split(std::ptrdiff_t step, Time time) {
    if (steps_[step].from == time) return step;
    steps_.insert(steps_.begin() + step + 1, {time, steps_[step].gpus});
    return step + 1;
  }

  void join(std::ptrdiff_t step) {
    if (steps_[step].gpus == steps_[step - 1].gpus) steps_.erase(steps_.begin() + step);
  }

  Steps steps_;
};

}  // namespace gputally::planning
