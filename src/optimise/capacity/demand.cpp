#include "optimise/capacity/demand.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimise/capacity/growth.h"
#include "optimise/capacity/inventory.h"
#include "optimise/waste/load.h"

namespace gputally::capacity {
namespace {

using waste::Minute;
using waste::MinuteRange;
using waste::Subject;

constexpr double kOftenQueued = 0.05;  // Of its minutes.
constexpr double kMostlyKnown = 0.9;
constexpr std::size_t kMinutesInDay = 1440;

// Cards in each minute of the window.
using Cards = std::vector<double>;

int rounded_up(double cards) {
  constexpr double kMostCards = 1e7;
  return static_cast<int>(std::clamp(std::ceil(cards - 1e-4), 0.0, kMostCards));
}

class PoolMeter {
 public:
  PoolMeter(const waste::PoolName& name, const Evidence& evidence, const Settings& settings)
      : name_(name),
        evidence_(evidence),
        usable_(1 - settings.headroom),
        minutes_(MinuteRange::touching(evidence.plan.scope.window)),
        pool_{.cluster = name.first, .model = name.second} {
    const waste::PoolLog& log = evidence.seen.pools.at(name);
    for (Minute minute = minutes_.first; minute < minutes_.end; ++minute) {
      held_.push_back(log.occupied[minute]);
    }
    needed_ = work_ = held_;
  }

  Pool measure(bool jobs_are_listed) {
    const waste::PoolLog& log = evidence_.seen.pools.at(name_);
    take_inventory(log, pool_);
    note_held(log);
    for (const waste::Move& move : evidence_.plan.moves) {
      const Subject& first = *move.members.front();
      if (*first.pool == name_ && !(jobs_are_listed && is_batch(first))) note_move(move);
    }
    for (const Subject& subject : evidence_.subjects) {
      if (is_service(subject) && lives_here(subject)) note_service(subject);
    }
    std::ranges::stable_sort(pool_.services, std::greater{}, &Service::cards);
    note_batch(jobs_are_listed);
    pool_.demand = rounded_up(std::ranges::max(needed_));
    pool_.growth = measure_growth(daily_means(log));
    note_hours(log);
    return std::move(pool_);
  }

 private:
  static bool is_batch(const Subject& subject) { return subject.role == waste::Role::training; }

  [[nodiscard]] bool lives_here(const Subject& subject) const {
    return subject.pool != nullptr ? *subject.pool == name_ : *subject.log->pools.begin() == name_;
  }

  void add_held(const Subject& subject, Cards& cards) const {
    for (const auto& [minutes, count] : subject.log->whole_cards) {
      const Minute end = std::min(minutes.end, minutes_.end);
      for (Minute minute = std::max(minutes.first, minutes_.first); minute < end; ++minute) {
        cards[minute - minutes_.first] += count;
      }
    }
  }

  void note_held(const waste::PoolLog& log) {
    const auto peak = std::ranges::max_element(held_);
    pool_.peak_held = rounded_up(*peak);
    pool_.peak_time = waste::start_of(minutes_.first + (peak - held_.begin()));
    pool_.cards = std::max(pool_.cards, pool_.peak_held);

    const billing::Scope& scope = evidence_.plan.scope;
    const double minutes = scope.covered * static_cast<double>(held_.size());
    double unknown = 0;
    for (Minute minute = minutes_.first; minute < minutes_.end; ++minute) {
      unknown += log.unknown[minute];
    }
    pool_.observed = std::max(0.0, scope.covered * (1 - unknown / (minutes * pool_.cards)));
    pool_.mean_held = std::reduce(held_.begin(), held_.end()) / minutes;
  }

  // Busy time and memory suggest that a service has room. Only a tested capacity shows it.
  [[nodiscard]] bool is_proven(const waste::Move& move) const {
    if (move.pods == 0) return true;
    return std::ranges::all_of(move.members, [&](const Subject* member) {
      const auto is_shrunk = [&](const waste::Finding& finding) {
        return finding.kind == waste::Kind::oversized && finding.workload == member->log->workload;
      };
      const bool measured = is_batch(*member) || waste::has_capacity(*member);
      return measured && std::ranges::none_of(evidence_.plan.findings, is_shrunk);
    });
  }

  void note_move(const waste::Move& move) {
    if (!is_proven(move)) {
      pool_.perhaps_reclaimable += move.freed();
      return;
    }
    pool_.reclaimable += move.freed();
    Cards before(held_.size());
    for (const Subject* member : move.members) {
      add_held(*member, before);
      resized_.insert(member);
    }
    for (std::size_t i = 0; i < before.size(); ++i) {
      needed_[i] -= std::max(0.0, before[i] - move.cards_after());
    }
  }

  static void note_traffic(const waste::WorkloadLog& log, Service& service) {
    double sum = 0;
    double peak = 0;
    double unknown = 0;
    for (Minute minute = log.requests.range().first; minute < log.requests.range().end; ++minute) {
      const double rate = log.requests[minute];
      unknown += std::isnan(rate) ? 1 : 0;
      sum += std::isnan(rate) ? 0 : rate;
      peak = std::fmax(peak, rate);
    }
    const auto held = static_cast<double>(log.held_minutes);
    service.queued = static_cast<double>(log.queued_minutes) > kOftenQueued * held;
    if (!log.has_request_counter || unknown > (1 - kMostlyKnown) * held) return;
    service.mean_rate = sum / (held - unknown);
    service.peak_rate = peak;
  }

  void note_service(const Subject& subject) {
    Service& service =
        pool_.services.emplace_back(subject.log->workload, subject.pods, subject.cards);
    note_traffic(*subject.log, service);
    const auto tested = evidence_.tested.find(subject.log);
    if (tested != evidence_.tested.end()) service.tested = tested->second;
    const int per_replica = subject.cards_per_pod();
    if (!service.tested || !service.peak_rate || per_replica == 0) return;

    const double usable_rate = service.tested->rate * usable_;
    service.cards_needed = std::max(1, rounded_up(*service.peak_rate / usable_rate)) * per_replica;
    Cards own(held_.size());
    add_held(subject, own);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const double rate = subject.log->requests[minutes_.first + static_cast<Minute>(i)];
      if (std::isnan(rate)) continue;
      const double replicas = rate / usable_rate;
      work_[i] += replicas * per_replica - own[i];
      if (resized_.contains(&subject)) continue;
      needed_[i] += std::max(0.0, rounded_up(replicas) * per_replica - own[i]);
    }
  }

  void note_batch(bool jobs_are_listed) {
    Cards batch(held_.size());
    for (const Subject& subject : evidence_.subjects) {
      const bool counted = jobs_are_listed || !resized_.contains(&subject);
      const bool only_here = subject.log->pools == std::set{name_};
      if (is_batch(subject) && counted && only_here) add_held(subject, batch);
    }
    Cards others(batch.size());
    std::ranges::transform(needed_, batch, others.begin(), std::minus{});
    if (jobs_are_listed) {
      needed_ = std::move(others);
      std::ranges::transform(work_, batch, work_.begin(), std::minus{});
      return;
    }
    const double mean =
        std::reduce(needed_.begin(), needed_.end()) / static_cast<double>(batch.size());
    pool_.batch_above_mean = std::ranges::max(needed_) - std::max(mean, std::ranges::max(others));
  }

  // The minutes in which at most so many cards did not report.
  [[nodiscard]] std::vector<bool> known_minutes(const waste::PoolLog& log,
                                                double most_unknown) const {
    std::vector<bool> known(held_.size());
    for (std::size_t i = 0; i < known.size(); ++i) {
      known[i] = log.unknown[minutes_.first + static_cast<Minute>(i)] <= most_unknown;
    }
    for (const Interval& gap : evidence_.plan.scope.uncovered) {
      const MinuteRange range = MinuteRange::touching(gap);
      std::fill_n(known.begin() + (range.first - minutes_.first), range.end - range.first, false);
    }
    return known;
  }

  // Whole days, counted back from the end of the window.
  [[nodiscard]] std::vector<std::optional<double>> daily_means(const waste::PoolLog& log) const {
    const std::vector<bool> known = known_minutes(log, (1 - kMostlyKnown) * pool_.cards);
    std::vector<std::optional<double>> days;
    for (std::size_t start = work_.size() % kMinutesInDay; start < work_.size();
         start += kMinutesInDay) {
      double sum = 0;
      double count = 0;
      for (std::size_t i = start; i < start + kMinutesInDay; ++i) {
        sum += known[i] ? work_[i] : 0;
        count += known[i] ? 1 : 0;
      }
      days.push_back(count >= kMostlyKnown * kMinutesInDay ? std::optional(sum / count)
                                                           : std::nullopt);
    }
    return days;
  }

  void note_hours(const waste::PoolLog& log) {
    const std::vector<bool> covered = known_minutes(log, pool_.cards);
    for (std::size_t i = 0; i < held_.size(); ++i) {
      const Instant start =
          floor_to(waste::start_of(minutes_.first + static_cast<Minute>(i)), kHour);
      if (pool_.hours.empty() || pool_.hours.back().start != start) pool_.hours.push_back({start});
      Hour& hour = pool_.hours.back();
      hour.held = std::max(hour.held, held_[i]);
      hour.needed = std::max(hour.needed, needed_[i]);
      const double unknown = log.unknown[minutes_.first + static_cast<Minute>(i)];
      hour.unknown = std::max<double>(hour.unknown, covered[i] ? unknown : pool_.cards);
    }
  }

  const waste::PoolName& name_;
  const Evidence& evidence_;
  double usable_;
  MinuteRange minutes_;
  Pool pool_;
  Cards held_;
  Cards needed_;
  // As held, but tested services count by their traffic, which grows before their replicas do.
  Cards work_;
  std::set<const Subject*> resized_;
};

}  // namespace

Pool measure_pool(const waste::PoolName& name, const Evidence& evidence, const Settings& settings,
                  bool jobs_are_listed) {
  return PoolMeter(name, evidence, settings).measure(jobs_are_listed);
}

}  // namespace gputally::capacity
