#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "account/records/usage.h"

namespace gputally::waste {

// Minutes since the Unix epoch.
using Minute = std::int64_t;

inline constexpr float kNotKnown = std::numeric_limits<float>::quiet_NaN();

constexpr Minute minute_of(Instant time) {
  return floor_to(time, kMinute).time_since_epoch() / kMinute;
}

constexpr Instant start_of(Minute minute) {
  return Instant{} + minute * kMinute;
}

// The minutes that an interval touches.
struct MinuteRange {
  Minute first = 0;
  Minute end = 0;

  static MinuteRange touching(Interval interval) {
    return {minute_of(interval.start), minute_of(ceil_to(interval.end, kMinute))};
  }
  // Those whose first instant it contains. A card handed over within a minute then counts once.
  static MinuteRange starting_in(Interval interval) {
    return touching({ceil_to(interval.start, kMinute), interval.end});
  }
};

// One signal of a record, by minute. It is kNotKnown throughout where the record lacks it.
class RecordSignal {
 public:
  RecordSignal(const records::Record& record, std::string_view name)
      : first_(minute_of(record.interval.start)) {
    const auto found = std::ranges::find(record.minutes, name, &records::MinuteSignal::name);
    if (found != record.minutes.end()) values_ = found->values;
  }

  [[nodiscard]] float at(Minute minute) const {
    const auto index = static_cast<std::size_t>(minute - first_);
    return index < values_.size() ? values_[index] : kNotKnown;
  }
  [[nodiscard]] bool ever_known() const { return !values_.empty(); }
  [[nodiscard]] float peak() const {
    float most = 0;
    for (const float value : values_) {
      if (value > most) most = value;
    }
    return most;
  }

 private:
  Minute first_;
  std::span<const float> values_;
};

// A value for each minute from the first that was set. Any other minute reads as zero.
class MinuteSeries {
 public:
  // Minutes must not come before the first.
  float& at(Minute minute) {
    if (values_.empty()) first_ = minute;
    const auto index = static_cast<std::size_t>(minute - first_);
    if (index >= values_.size()) values_.resize(index + 1);
    return values_[index];
  }
  [[nodiscard]] float operator[](Minute minute) const {
    const auto index = static_cast<std::size_t>(minute - first_);
    return index < values_.size() ? values_[index] : 0;
  }
  [[nodiscard]] MinuteRange range() const { return {first_, first_ + std::ssize(values_)}; }

 private:
  Minute first_ = 0;
  std::vector<float> values_;
};

}  // namespace gputally::waste
