#include "optimise/waste/load.h"

namespace gputally::waste {
namespace {

constexpr double kLeastKnown = 0.9;
constexpr double kMostQueued = 0.05;

std::int64_t count_known(std::span<const float> values) {
  return std::ranges::count_if(values, [](float value) { return !std::isnan(value); });
}

std::int64_t count_above(std::span<const float> values, double limit) {
  return std::ranges::count_if(values, [&](float value) { return value > limit * 1.000001; });
}

}  // namespace

bool has_capacity(const Subject& subject) {
  return subject.capacity && subject.log->has_request_counter;
}

Load::Load(Interval window) : first_(minute_of(window.start)) {
  values_.resize(static_cast<std::size_t>(MinuteRange::touching(window).end - first_));
}

std::optional<Load> Load::of(const Subject& subject, const Plan& plan) {
  const WorkloadLog& log = *subject.log;
  const auto held = static_cast<double>(log.held_minutes);
  if (subject.role != Role::inference || log.is_job() || subject.cards_per_pod() == 0 ||
      log.held_minutes * kMinute < plan.settings.idle_after) {
    return std::nullopt;
  }
  // A stated capacity already allows for the queue that it comes with.
  if (!has_capacity(subject) && static_cast<double>(log.queued_minutes) > kMostQueued * held) {
    return std::nullopt;
  }
  const MinuteSeries& work = has_capacity(subject) ? log.requests : log.busy_cards;
  const auto per_replica =
      static_cast<float>(has_capacity(subject) ? *subject.capacity : subject.cards_per_pod());
  Load load(plan.scope.window);
  double unknown = 0;
  for (Minute minute = work.range().first; minute < work.range().end; ++minute) {
    const float replicas = work[minute] / per_replica;
    unknown += std::isnan(replicas) ? 1 : 0;
    load.values_.at(static_cast<std::size_t>(minute - load.first_)) =
        std::isnan(replicas) ? kNotKnown : std::max(replicas, log.least_load[minute]);
  }
  if (unknown > (1 - kLeastKnown) * held) return std::nullopt;
  for (const Interval& gap : plan.scope.uncovered) {
    const MinuteRange range = MinuteRange::starting_in(gap);
    std::ranges::fill(
        std::span(load.values_).subspan(range.first - load.first_, range.end - range.first),
        kNotKnown);
  }
  return load;
}

// A minute that one of them lacks still has the other's load, which a peak must not miss.
void Load::add(const Load& other) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (std::isnan(other.values_[i])) {
      if (values_[i] == 0) values_[i] = kNotKnown;
    } else {
      values_[i] = other.values_[i] + (std::isnan(values_[i]) ? 0 : values_[i]);
    }
  }
}

double Load::peak_of(std::span<const float> values) {
  float most = 0;
  for (const float value : values) {
    if (value > most) most = value;
  }
  return most;
}

double Load::mean() const {
  double sum = 0;
  for (const float value : values_) {
    if (!std::isnan(value)) sum += value;
  }
  return sum / static_cast<double>(std::max<std::int64_t>(1, count_known(values_)));
}

Instant Load::peak_time() const {
  return start_of(first_ +
                  (std::ranges::find(values_, static_cast<float>(peak())) - values_.begin()));
}

double Load::joint_peak(const Load& other) const {
  auto most = static_cast<float>(std::max(peak(), other.peak()));
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (values_[i] + other.values_[i] > most) most = values_[i] + other.values_[i];
  }
  return most;
}

int Load::replicas_for(double peak, double usable) {
  constexpr double kMostReplicas = 1e6;
  return static_cast<int>(std::clamp(std::ceil(peak / usable - 1e-6), 1.0, kMostReplicas));
}

Replay Load::replay(std::string name, const Move& move, double capacity, double usable) const {
  Replay replay{.name = std::move(name),
                .cards_before = move.cards_before(),
                .cards_after = move.cards_after(),
                .minutes = count_known(values_),
                .minutes_over_capacity = count_above(values_, move.pods * capacity),
                .peak_load = peak() / (move.pods * capacity)};
  const auto earlier = std::span(values_).first(values_.size() / 2);
  const auto later = std::span(values_).subspan(earlier.size());
  if (peak_of(earlier) == 0 || count_known(later) == 0) return replay;
  const int replicas = replicas_for(peak_of(earlier), usable);
  replay.holdout_cards = replicas * move.cards_per_pod;
  replay.holdout_minutes_over_capacity = count_above(later, replicas * capacity);
  return replay;
}

}  // namespace gputally::waste
