#include "account/ledger/balance.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <tuple>

namespace gputally::ledger {
namespace {

using records::Basis;
using records::GpuTime;
using records::Record;

auto card_of(const Record& record) {
  const records::Line& line = *record.line;
  return std::tie(line.node->name, line.card->uuid, line.card->ordinal);
}

auto place_within_card(const Record& record) {
  static const records::Pod kNoPod;
  const records::Line& line = *record.line;
  const records::Pod& pod = line.pod ? *line.pod : kNoPod;
  const records::Amounts& amounts = record.amounts[Basis::memory];
  return std::tie(record.interval, pod.name_space, pod.name, line.kind, line.rule, line.mig_profile,
                  amounts.time, amounts.busy);
}

// Calls `visit(records, time)` with each card's records and the GPU time that they must add up to.
template <class R, class Visit>
void for_each_card(std::span<R> rest, Visit visit) {
  while (!rest.empty()) {
    std::size_t count = 0;
    Duration existed{};
    Instant counted_until = kDistantPast;
    for (; count < rest.size() && card_of(rest[count]) == card_of(rest[0]); ++count) {
      const Interval fresh = rest[count].interval.clipped({counted_until, kDistantFuture});
      if (fresh.empty()) continue;
      existed += fresh.length();
      counted_until = fresh.end;
    }
    visit(rest.first(count), records::kWholeCard * existed.count());
    rest = rest.subspan(count);
  }
}

records::TotalGpuTime time_of(std::span<const Record> records, Basis basis) {
  records::TotalGpuTime time = 0;
  for (const Record& record : records) {
    time += record.amounts[basis].time;
  }
  return time;
}

}  // namespace

void put_in_order(records::Period& hour) {
  std::ranges::stable_sort(hour.records, [](const Record& a, const Record& b) {
    const auto by_card = card_of(a) <=> card_of(b);
    return by_card != 0 ? by_card < 0 : place_within_card(a) < place_within_card(b);
  });
  std::ranges::sort(hour.waiting, {}, [](const records::Waiting& waiting) {
    return std::tie(waiting.pod->name_space, waiting.pod->name, waiting.interval, waiting.resource,
                    waiting.amount);
  });
}

std::optional<std::string> find_imbalance(const records::Period& hour) {
  std::optional<std::string> fault;
  for_each_card(std::span(hour.records), [&](std::span<const Record> own, GpuTime existed) {
    for (const Basis basis : records::kBases) {
      const records::TotalGpuTime time = time_of(own, basis);
      if (time == existed || fault) continue;
      const auto& [node, uuid, ordinal] = card_of(own[0]);
      fault = fmt::format("under the {} basis, card {} of node {} has lines for {} hours of its {}",
                          name_of(basis), uuid.empty() ? fmt::format("#{}", ordinal) : uuid, node,
                          records::gpu_hours(time), records::gpu_hours(existed));
    }
  });
  return fault;
}

void rebalance(records::Period& hour) {
  for_each_card(std::span(hour.records), [](std::span<Record> own, GpuTime existed) {
    for (const Basis basis : records::kBases) {
      records::TotalGpuTime time = time_of(own, basis);
      GpuTime left = existed;
      // Each takes its part of what is left, so the last takes the rounding.
      for (Record& record : own) {
        GpuTime& own_time = record.amounts[basis].time;
        if (own_time == 0) continue;
        const auto scaled = static_cast<GpuTime>(records::TotalGpuTime{own_time} * left / time);
        time -= std::exchange(own_time, scaled);
        left -= scaled;
      }
    }
  });
}

}  // namespace gputally::ledger
