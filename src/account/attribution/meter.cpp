#include "account/attribution/meter.h"

#include <cmath>
#include <limits>
#include <utility>

namespace gputally::attribution {
namespace {

using records::Basis;
using records::Detail;
using records::Signal;
using telemetry::Timeline;

struct Integral {
  double sum = 0;  // Value times milliseconds.
  Duration known{};

  void add(double value, Duration length) {
    sum += value * static_cast<double>(length.count());
    known += length;
  }
  [[nodiscard]] float mean() const {
    return static_cast<float>(sum / static_cast<double>(known.count()));
  }
};

Integral integrate(const Timeline<double>& timeline, Interval interval) {
  Integral integral;
  for (const auto& [time, value] : spans_from(timeline, interval.start)) {
    if (time.start >= interval.end) break;
    integral.add(value, time.clipped(interval).length());
  }
  return integral;
}

const Timeline<double>& signal_of(const Tenure& tenure, Signal signal) {
  static const Timeline<double> kNever;
  if (signal == Signal::power) return tenure.card != nullptr ? tenure.card->watts : kNever;
  return tenure.unit != nullptr ? tenure.unit->signals[signal] : kNever;
}

// The mean of `value_of(span)` in each minute that `interval` touches.
template <class T, class ValueOf>
void add_minutes(std::string_view name, const Timeline<T>& timeline, ValueOf value_of,
                 records::Record& record) {
  const Interval interval = record.interval;
  const Instant first = floor_to(interval.start, kMinute);
  const auto spans = spans_from(timeline, interval.start);
  if (spans.empty() || spans.front().time.start >= interval.end) return;
  std::vector<float>& means = record.minutes.emplace_back(std::string(name)).values;
  means.resize((ceil_to(interval.end, kMinute) - first) / kMinute,
               std::numeric_limits<float>::quiet_NaN());

  Integral partial;  // Of the last minute that a span ended in.
  std::int64_t partial_minute = -1;
  for (const auto& [time, value] : spans) {
    if (time.start >= interval.end) break;
    Interval rest = time.clipped(interval);
    for (std::int64_t minute = (rest.start - first) / kMinute; !rest.empty(); ++minute) {
      const Instant end = std::min(rest.end, first + (minute + 1) * kMinute);
      const Duration length = end - std::exchange(rest.start, end);
      if (length == kMinute) {
        means[minute] = static_cast<float>(value_of(value));
        continue;
      }
      if (std::exchange(partial_minute, minute) != minute) partial = {};
      partial.add(value_of(value), length);
      means[minute] = partial.mean();
    }
  }
}

void add_all_minutes(const Tenure& tenure, records::Minutes minutes, records::Record& record) {
  const auto memory_share = [](const Shares& shares) {
    return static_cast<double>(shares[Basis::memory]) / records::kWholeCard;
  };
  if (includes(minutes, records::kShareMinutes)) {
    add_minutes(records::kShareMinutes, tenure.shares, memory_share, record);
  }
  for (const Signal signal : records::kSignals) {
    // Bytes say more than a fraction about which smaller card would do.
    if (signal == Signal::memory || !includes(minutes, name_of(signal))) continue;
    add_minutes(name_of(signal), signal_of(tenure, signal), std::identity{}, record);
  }
  if (tenure.unit != nullptr) {
    add_minutes(records::kMemoryMinutes, tenure.unit->used_bytes, std::identity{}, record);
  }
}

}  // namespace

void add_minutes(std::string_view name, const Timeline<double>& signal, records::Record& record) {
  add_minutes(name, signal, std::identity{}, record);
}

records::Record meter(const Tenure& tenure, Interval interval, Detail detail,
                      records::Minutes minutes) {
  records::Record record{.line = tenure.line, .interval = interval};
  Integral all_busy;
  for (const auto& [time, shares] : spans_from(tenure.shares, interval.start)) {
    if (time.start >= interval.end) break;
    const Interval step = time.clipped(interval);
    const Integral busy = integrate(signal_of(tenure, Signal::busy), step);
    const Integral energy = integrate(signal_of(tenure, Signal::power), step);
    for (const Basis basis : records::kBases) {
      const auto share = static_cast<double>(shares[basis]);
      records::Amounts& amounts = record.amounts[basis];
      amounts.time += shares[basis] * step.length().count();
      amounts.busy += std::llround(share * busy.sum);
      amounts.millijoules += std::llround(share / records::kWholeCard * energy.sum);
    }
    all_busy = {all_busy.sum + busy.sum, all_busy.known + busy.known};
  }
  for (const Signal signal : records::kSignals) {
    const Integral total =
        signal == Signal::busy ? all_busy : integrate(signal_of(tenure, signal), interval);
    if (total.known > Duration::zero()) record.readings[signal] = {total.mean(), total.known};
  }
  if (detail == Detail::minutes) add_all_minutes(tenure, minutes, record);
  return record;
}

}  // namespace gputally::attribution
