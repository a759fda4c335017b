#include "optimise/waste/observations.h"

namespace gputally::waste {
namespace {

using records::Record;

// Cards stop reporting one by one within a scrape, so the very end of the data shows too few.
constexpr Duration kRaggedEnd = 5 * kMinute;

PoolName pool_of(const records::Line& line) {
  return {line.node->cluster, line.card->model};
}

Workload workload_of(const records::Line& line) {
  return {line.node->cluster, line.pod->name_space, line.pod->workload_kind,
          line.pod->workload_name};
}

bool is_guessed(const Record& record) {
  return record.line->pod && record.line->evidence == records::Evidence::requests;
}

// The busy signals that stand for each record: its own, or for a request those of every card that
// requests were put on in its node.
class BusySignals {
 public:
  explicit BusySignals(const records::Period& period) {
    own_.reserve(period.records.size());
    for (const Record& record : period.records) {
      own_.emplace_back(record, name_of(records::Signal::busy));
      if (is_guessed(record) && record.interval == period.interval) {
        guessed_[record.line->node->name].push_back(own_.back());
      }
    }
  }

  std::span<const RecordSignal> of(const Record& record, std::size_t index) {
    if (!is_guessed(record)) return {&own_[index], 1};
    std::vector<RecordSignal>& all = lists_.emplace_back(guessed_[record.line->node->name]);
    all.push_back(own_[index]);
    return all;
  }

 private:
  std::vector<RecordSignal> own_;
  std::map<std::string_view, std::vector<RecordSignal>> guessed_;
  std::deque<std::vector<RecordSignal>> lists_;
};

void note_idle_power(const Record& record, double idle_below, PoolLog& pool) {
  if (!record.line->exclusive || !is_whole_card(record)) return;
  const RecordSignal busy(record, name_of(records::Signal::busy));
  const RecordSignal watts(record, name_of(records::Signal::power));
  const MinuteRange range = MinuteRange::touching(record.interval);
  for (Minute minute = range.first; minute < range.end; ++minute) {
    if (!(busy.at(minute) < idle_below) || std::isnan(watts.at(minute))) continue;
    pool.idle_watt_minutes += watts.at(minute);
    ++pool.idle_minutes;
  }
}

void note_unknown(const Record& record, const records::Period& period, PoolLog& pool) {
  const double cards = records::gpu_hours(record.amounts[records::Basis::memory].time) /
                       in_hours(record.interval.length());
  pool.unknown.at(minute_of(period.interval.start)) += 0;  // Fixes where the series begins.
  const MinuteRange range = MinuteRange::starting_in(record.interval);
  for (Minute minute = range.first; minute < range.end; ++minute) {
    pool.unknown.at(minute) += static_cast<float>(cards);
  }
}

}  // namespace

// Returns the log of the workload that holds the record, if one does.
WorkloadLog* Observer::enter_charge(const Record& record, const billing::Quote& quote) {
  const records::Line& line = *record.line;
  if (line.kind == records::Kind::free)
    seen_.pools[pool_of(line)].free.add(record, request_.basis, quote);
  if (!line.pod) return nullptr;

  const Workload workload = workload_of(line);
  const billing::Team team = teams_.at(record.interval.start, *line.pod);
  const auto charge = [&](Observations::Charge& to) {
    to.spend.add(record, request_.basis, quote);
    to.team = team.name;
    to.nodes.insert(line.node->name);
  };
  if (!tariff_.teams.empty() && team.rule == nullptr) {
    charge(seen_.unowned[{.cluster = workload.cluster, .name_space = workload.name_space}]);
  }
  if (line.kind == records::Kind::trespass) {
    charge(seen_.trespass[workload]);
    return nullptr;
  }
  const auto [entry, is_new] = seen_.workloads.try_emplace(workload);
  WorkloadLog& log = entry->second;
  if (is_new) log.workload = workload;
  // Of pods that hold at once, the same one speaks for them in whatever order they come.
  if (!log.pod || record.interval.end > log.life.end || line.pod->name >= log.pod->name) {
    log.pod = line.pod;
    log.team = team.name;
  }
  log.life.end = std::max(log.life.end, record.interval.end);
  log.pools.insert(pool_of(line));
  return &log;
}

void Observer::note_pools(const records::Period& period) {
  using CardName = std::tuple<std::string_view, std::string_view, int>;
  std::map<PoolLog*, std::map<CardName, std::vector<Interval>>> occupied;
  for (const Record& record : period.records) {
    const records::Line& line = *record.line;
    PoolLog& pool = seen_.pools[pool_of(line)];
    note_idle_power(record, request_.settings.idle_below, pool);
    if (line.kind == records::Kind::unknown) note_unknown(record, period, pool);
    if (line.kind == records::Kind::free || line.kind == records::Kind::unknown) continue;
    occupied[&pool][{line.node->name, line.card->uuid, line.card->ordinal}].push_back(
        record.interval);
  }
  for (auto& [pool, cards] : occupied) {
    pool->occupied.at(minute_of(period.interval.start)) += 0;  // Fixes where the series begins.
    for (auto& [card, intervals] : cards) {
      for (const Interval& time : united(std::move(intervals))) {
        const MinuteRange range = MinuteRange::starting_in(time);
        for (Minute minute = range.first; minute < range.end; ++minute) {
          ++pool->occupied.at(minute);
        }
      }
    }
  }
}

void Observer::add(const records::Period& period) {
  ClusterState& cluster = clusters_[period.cluster];
  if (!period.covered.empty()) cluster.covered_until = period.covered.back().end;
  if (cluster.recent.size() == 2) cluster.recent.pop_front();
  std::vector<Recent>& recent = cluster.recent.emplace_back();

  BusySignals busy(period);
  std::map<WorkloadLog*, std::vector<Holding>> holdings;
  for (std::size_t i = 0; i < period.records.size(); ++i) {
    const Record& record = period.records[i];
    const records::Line& line = *record.line;
    const billing::Quote& quote = quotes_.at(record.interval.start, *line.node, line.card->model);
    WorkloadLog* holder = enter_charge(record, quote);
    recent.push_back({record.interval, {record.line, &quote, holder, is_whole_card(record)}});
    if (holder != nullptr) holdings[holder].push_back({&record, &quote, busy.of(record, i)});
  }

  // A replica that does not report may be the one that is serving.
  std::map<const WorkloadLog*, std::vector<Interval>> unobserved;
  for (const Recent& one : recent) {
    const records::Line& line = *one.place.line;
    if (line.kind == records::Kind::unknown) {
      unobserved[cluster.last_holder[line.card->uuid]].push_back(one.interval);
    } else if (line.exclusive) {
      cluster.last_holder[line.card->uuid] = one.place.holder;
    }
  }
  for (const auto& [log, own] : holdings) {
    log_period(*log, own, united(unobserved[log]), request_.settings, request_.basis);
  }
  note_pools(period);
  for (const records::Waiting& waiting : period.waiting) {
    if (!waiting.node.empty()) continue;
    seen_.waiting_hours[period.cluster] += waiting.amount * in_hours(waiting.interval.length());
  }
}

const Observations& Observer::finish() {
  for (const auto& [name, cluster] : clusters_) {
    const bool ragged = cluster.covered_until < request_.window.end;
    const Instant end = cluster.covered_until - (ragged ? kRaggedEnd : Duration{1});
    for (const std::vector<Recent>& period : cluster.recent) {
      for (const Recent& one : period) {
        if (one.interval.contains(end))
          seen_.pools[pool_of(*one.place.line)].at_end.push_back(one.place);
      }
    }
  }
  return seen_;
}

}  // namespace gputally::waste
