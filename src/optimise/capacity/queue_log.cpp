#include "optimise/capacity/queue_log.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/core/gpu_catalogue.h"
#include "optimise/waste/workload_log.h"

namespace gputally::capacity {
namespace {

using waste::Minute;
using waste::MinuteRange;

// Series end one by one within a scrape of the data's end.
constexpr Duration kRaggedEnd = 5 * kMinute;

// For each minute of the hour that a period lies in.
using ByMinute = std::array<int, 60>;

struct FreeCards {
  ByMinute total{};
  ByMinute on_one_node{};
};

std::size_t slot_of(Minute minute) {
  return static_cast<std::size_t>((minute % 60 + 60) % 60);
}

std::map<std::string_view, FreeCards> free_by_model(const records::Period& period) {
  std::map<std::string_view, std::map<std::string_view, ByMinute>> nodes;
  for (const records::Record& record : period.records) {
    const records::Line& line = *record.line;
    ByMinute& free = nodes[line.card->model][line.node->name];
    if (line.kind != records::Kind::free || !waste::is_whole_card(record)) continue;
    const MinuteRange range = MinuteRange::starting_in(record.interval);
    for (Minute minute = range.first; minute < range.end; ++minute) {
      ++free[slot_of(minute)];
    }
  }
  std::map<std::string_view, FreeCards> models;
  for (const auto& [model, of_model] : nodes) {
    FreeCards& cards = models[model];
    for (const auto& [node, free] : of_model) {
      std::ranges::transform(cards.total, free, cards.total.begin(), std::plus{});
      std::ranges::transform(cards.on_one_node, free, cards.on_one_node.begin(), std::ranges::max);
    }
  }
  return models;
}

double cards_of(const records::Waiting& waiting) {
  constexpr std::string_view kMig = "nvidia_com_mig_";
  if (!waiting.resource.starts_with(kMig)) return waiting.amount;
  const std::optional<MigShape> shape = mig_shape(waiting.resource.substr(kMig.size()), "");
  return shape ? waiting.amount / shape->per_card() : waiting.amount;
}

void add_causes(Interval time, double cards, const FreeCards& free, WaitCauses& causes) {
  const MinuteRange range = MinuteRange::touching(time);
  for (Minute minute = range.first; minute < range.end; ++minute) {
    const Interval part = time.clipped({waste::start_of(minute), waste::start_of(minute + 1)});
    const double hours = cards * in_hours(part.length());
    if (free.total[slot_of(minute)] < cards) {
      causes.full += hours;
    } else if (free.on_one_node[slot_of(minute)] < cards) {
      causes.fragmented += hours;
    } else {
      causes.other += hours;
    }
  }
}

// The nearest rank, of sorted waits.
Duration percentile(const std::vector<Duration>& waits, double share) {
  return waits[static_cast<std::size_t>(std::ceil(share * static_cast<double>(waits.size()))) - 1];
}

}  // namespace

void QueueLog::add(const records::Period& period) {
  if (!period.covered.empty()) last_seen_[period.cluster] = period.covered.back().end;
  if (period.waiting.empty()) return;
  const std::map<std::string_view, FreeCards> free = free_by_model(period);
  for (const records::Waiting& waiting : period.waiting) {
    // A pod that is bound has been scheduled, whether or not its node's cards are known.
    if (!waiting.node.empty()) continue;
    const records::Pod& pod = *waiting.pod;
    const waste::Workload workload{period.cluster, pod.name_space, pod.workload_kind,
                                   pod.workload_name};
    Wait& wait = waits_[{workload, pod.name}];
    wait.workload = workload;
    wait.cards = cards_of(waiting);
    if (!wait.time.empty() && wait.time.back().end == waiting.interval.start) {
      wait.time.back().end = waiting.interval.end;
    } else {
      wait.time.push_back(waiting.interval);
    }
    for (const auto& [model, cards] : free) {
      add_causes(waiting.interval, wait.cards, cards, wait.by_model[std::string(model)]);
    }
  }
}

Queue QueueLog::queue_of(const Pool& pool,
                         const std::function<bool(const waste::Workload&)>& belongs) const {
  Queue queue;
  std::vector<Duration> lengths;
  std::map<Instant, double> changes;
  for (const auto& [pod, wait] : waits_) {
    if (wait.workload.cluster != pool.cluster || !belongs(wait.workload)) continue;
    const Intervals time = united(wait.time);
    for (const Interval& part : time) {
      changes[part.start] += wait.cards;
      changes[part.end] -= wait.cards;
    }
    lengths.push_back(total_length(time));
    if (time.back().end + kRaggedEnd > last_seen_.at(pool.cluster)) ++queue.still_waiting;

    const auto known = wait.by_model.find(pool.model);
    WaitCauses causes = known == wait.by_model.end() ? WaitCauses{} : known->second;
    // In the rest of its wait the pool had no cards at all.
    causes.full += std::max(0.0, wait.cards * in_hours(lengths.back()) - causes.total());
    queue.hours.full += causes.full;
    queue.hours.fragmented += causes.fragmented;
    queue.hours.other += causes.other;
    if (!std::ranges::count(pool.services, wait.workload, &Service::workload)) {
      queue.batch_hours_when_full += causes.full;
    }
  }
  if (lengths.empty()) return queue;

  std::ranges::sort(lengths);
  queue.pods = std::ssize(lengths);
  queue.median = percentile(lengths, 0.5);
  queue.p90 = percentile(lengths, 0.9);
  queue.longest = lengths.back();
  double waiting = 0;
  for (const auto& [time, change] : changes) {
    waiting += change;
    queue.peak_cards = std::max(queue.peak_cards, waiting);
  }
  return queue;
}

}  // namespace gputally::capacity
