#include "app/demo/activity.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace gputally::demo {
namespace {

// Requests at each hour of a weekday, as a share of the peak.
using HourlyCurve = std::array<double, 25>;
constexpr HourlyCurve kTraffic = {0.16, 0.11, 0.08, 0.06, 0.06, 0.09, 0.17, 0.33, 0.55,
                                  0.76, 0.90, 0.96, 0.88, 0.93, 1.00, 0.97, 0.88, 0.74,
                                  0.60, 0.50, 0.42, 0.35, 0.28, 0.21, 0.16};

// Requests at each hour above those of the night, as a share of the most.
constexpr HourlyCurve kWorkingDay = {0,    0,    0,    0,    0,    0, 0.02, 0.06, 0.15,
                                     0.32, 0.55, 0.75, 0.85, 0.95, 1, 0.85, 0.6,  0.35,
                                     0.18, 0.1,  0.05, 0.03, 0.01, 0, 0};
constexpr double kDailyPeak = 3;     // As a multiple of the mean.
constexpr double kBurstOdds = 0.02;  // In each ten minutes, so about three times a day.
constexpr double kMeanBurst = 2;     // As a multiple of the hour's traffic.

// How hard each part of the card works while a kernel runs.
struct Intensity {
  double sm = 0;
  double tensor = 0;
  double dram = 0;
  double power = 0;
};

Intensity intensity_of(Work work) {
  switch (work) {
    case Work::training:
      return {.sm = 0.84, .tensor = 0.43, .dram = 0.41, .power = 0.88};
    case Work::steady:
    case Work::bursty:
    case Work::serving:  // Generating tokens waits on memory, not on arithmetic.
      return {.sm = 0.48, .tensor = 0.12, .dram = 0.56, .power = 0.62};
    case Work::interactive:
      return {.sm = 0.37, .tensor = 0.07, .dram = 0.19, .power = 0.48};
    case Work::parked:
      return {};
  }
  std::unreachable();
}

bool on_weekend(Instant time) {
  const std::int64_t days_since_a_monday = time.time_since_epoch() / kDay + 3;
  return days_since_a_monday % 7 >= 5;
}

Duration time_of_day(Instant time) {
  return time - floor_to(time, kDay);
}

double share_at(const HourlyCurve& curve, Instant time) {
  const Duration since_midnight = time_of_day(time);
  const auto hour = static_cast<std::size_t>(since_midnight / kHour);
  const double part = in_hours(since_midnight % kHour);
  return curve[hour] + (curve[hour + 1] - curve[hour]) * part;
}

double traffic_at(Instant time) {
  const double weekday = share_at(kTraffic, time);
  return on_weekend(time) ? 0.45 * weekday : weekday;
}

bool in_office_hours(Instant time) {
  const Duration since_midnight = time_of_day(time);
  return !on_weekend(time) && since_midnight >= 8 * kHour && since_midnight < 18 * kHour;
}

// A seed that stays the same through each `period`.
Seed during(Seed seed, Instant time, Duration period) {
  return seed.with(time.time_since_epoch() / period);
}

// As a multiple of the mean.
double bursty_at(Seed callers, Instant time) {
  constexpr double kCurveMean = std::accumulate(kWorkingDay.begin(), kWorkingDay.end(), 0.0) / 24;
  // The night's level is what brings the mean, bursts included, to one.
  constexpr double kCalmMean = 1 / (1 + kBurstOdds * (kMeanBurst - 1));
  constexpr double kNight = (kCalmMean - kDailyPeak * kCurveMean) / (1 - kCurveMean);

  // Callers keep the same working day to within three quarters of an hour.
  const Duration early =
      std::chrono::round<std::chrono::minutes>(callers.between(-45, 45) * kMinute);
  const double calm = kNight + (kDailyPeak - kNight) * share_at(kWorkingDay, time + early);
  const Seed spell = during(callers, time, 10 * kMinute);
  if (!spell.chance(kBurstOdds)) return calm;
  return calm * spell.with(0).between(kMeanBurst - 0.5, kMeanBurst + 0.5);
}

// As a multiple of the load's `busy`.
template <Work kWork>
double level_at(const Use& use, Instant time) {
  const Seed seed = use.seed;
  const Seed now = seed.with(unix_ms(time));
  if constexpr (kWork == Work::training) {
    const bool saving = during(seed, time, 4 * kMinute).chance(0.05);
    return saving ? now.between(0, 0.3) : now.between(0.92, 1);
  } else if constexpr (kWork == Work::serving) {
    return traffic_at(time) * during(seed, time, kHour).between(0.8, 1) * now.between(0.7, 1);
  } else if constexpr (kWork == Work::steady) {
    return use.load.callers.with(unix_ms(time)).between(0.97, 1.03) * now.between(0.97, 1.03);
  } else if constexpr (kWork == Work::bursty) {
    return bursty_at(use.load.callers, time) * now.between(0.9, 1.1);
  } else {
    const bool running = in_office_hours(time) && during(seed, time, 40 * kMinute).chance(0.35);
    return running ? now.between(0.3, 1) : 0;
  }
}

template <Work kWork>
void add_level(const Use& use, double scale, std::span<const Instant> times,
               std::span<double> values) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    values[i] += scale * level_at<kWork>(use, times[i]);
  }
}

void add_work(const Use& use, double scale, std::span<const Instant> times,
              std::span<double> values) {
  switch (use.load.work) {
    case Work::training:
      return add_level<Work::training>(use, scale, times, values);
    case Work::serving:
      return add_level<Work::serving>(use, scale, times, values);
    case Work::interactive:
      return add_level<Work::interactive>(use, scale, times, values);
    case Work::steady:
      return add_level<Work::steady>(use, scale, times, values);
    case Work::bursty:
      return add_level<Work::bursty>(use, scale, times, values);
    case Work::parked:
      return;
  }
}

void add_constant(double amount, std::span<double> values) {
  for (double& value : values) {
    value += amount;
  }
}

// What a program adds to a gauge: a part while it is loaded, and a part while a kernel runs.
struct Effect {
  double loaded = 0;
  double busy = 0;
};

Effect effect_on(Gauge gauge, const Load& load) {
  const Intensity intensity = intensity_of(load.work);
  switch (gauge) {
    case Gauge::memory_used:
    case Gauge::memory_free:
      return {.loaded = load.memory_gib * 1024};
    case Gauge::memory_reserved:
      return {};
    case Gauge::watts:  // A loaded model keeps the clocks up even when it gets no requests.
      return {.loaded = 0.07, .busy = intensity.power};
    case Gauge::busy_percent:
    case Gauge::engine_active:
      return {.busy = 1};
    case Gauge::sm_active:
      return {.busy = intensity.sm};
    case Gauge::tensor_active:
      return {.busy = intensity.tensor};
    case Gauge::dram_active:
      return {.busy = intensity.dram};
  }
  std::unreachable();
}

void add_use(const Use& use, Gauge gauge, std::span<const Instant> times,
             std::span<double> values) {
  const auto first = std::ranges::lower_bound(times, use.time.start);
  const auto last = std::lower_bound(first, times.end(), use.time.end);
  values = values.subspan(first - times.begin(), last - first);
  times = {first, last};

  const Effect effect = effect_on(gauge, use.load);
  if (effect.loaded > 0) add_constant(effect.loaded * use.reach, values);
  const double scale = effect.busy * use.load.busy * use.reach;
  if (scale == 0) return;
  add_work(use, scale, times, values);
}

// Cuts a value that is not negative to the few digits that the exporter prints.
double in_steps(double value, double steps_per_unit) {
  return static_cast<double>(static_cast<std::int64_t>(value * steps_per_unit)) / steps_per_unit;
}

}  // namespace

double Use::busy_at(Instant moment) const {
  double busy = 0;
  add_work(*this, load.busy, {&moment, 1}, {&busy, 1});
  return busy;
}

void Meter::read(Gauge gauge, std::span<const Instant> times, std::span<double> values) const {
  for (const Use& use : uses) {
    add_use(use, gauge, times, values);
  }

  const auto turn_sums_into = [&](auto reading) {
    std::ranges::transform(values, times, values.begin(), reading);
  };
  const double usable_mib = hardware.memory_mib - hardware.reserved_mib;
  switch (gauge) {
    case Gauge::busy_percent:
      return turn_sums_into(
          [](double sum, Instant) { return in_steps(std::min(sum, 1.0) * 100, 1); });
    case Gauge::memory_used:
      return turn_sums_into([](double sum, Instant) { return in_steps(sum, 1); });
    case Gauge::memory_free:
      return turn_sums_into([&](double sum, Instant) { return usable_mib - in_steps(sum, 1); });
    case Gauge::memory_reserved:
      return add_constant(hardware.reserved_mib, values);
    case Gauge::watts:
      return turn_sums_into([&](double sum, Instant time) {
        const double extra = (hardware.most_watts - hardware.idle_watts) * std::min(sum, 1.0);
        const double wobble = seed.with(unix_ms(time)).between(0.97, 1);
        return in_steps((hardware.idle_watts + extra) * wobble, 1000);
      });
    default:
      return turn_sums_into([](double sum, Instant) { return in_steps(std::min(sum, 1.0), 1e4); });
  }
}

}  // namespace gputally::demo
