#include "account/billing/tally.h"

#include <algorithm>
#include <cmath>

namespace gputally::billing {
namespace {

using records::Signal;

// Means are summed in millionths, about all that a float holds.
constexpr double kMeanScale = 1e6;

// The part of a record's GPU time in which a signal was known.
records::GpuTime known_time(const records::Record& record, records::Basis basis, Signal signal) {
  const Duration known = record.readings[signal].known;
  const records::GpuTime time = record.amounts[basis].time;
  if (known >= record.interval.length()) return time;
  if (known <= Duration::zero()) return 0;
  const __int128 part = __int128{time} * known.count() / record.interval.length().count();
  return std::max<records::GpuTime>(static_cast<records::GpuTime>(part), 1);
}

Figures uncosted_figures(const Tally& tally) {
  Figures figures{.gpu_hours = records::gpu_hours(tally.time()),
                  .estimated_gpu_hours = records::gpu_hours(tally.estimated),
                  .busy_gpu_hours = tally.activity.busy_gpu_hours(),
                  .activity = tally.activity.means()};
  if (const auto millijoules = tally.millijoules()) {
    figures.kilowatt_hours = static_cast<double>(*millijoules) / kMillijoulesPerKwh;
  }
  return figures;
}

}  // namespace

void ActivitySums::add(const records::Record& record, Measure measure, double fraction) {
  Sum& busy = sums[Signal::busy];
  busy.weight += fraction_of(known_time(record, measure.basis, Signal::busy), fraction);
  busy.weighted += fraction_of(record.amounts[measure.basis].busy, fraction);
  if (measure.detail < records::Detail::signals) return;
  for (const Signal signal : records::kSignals) {
    if (signal == Signal::busy) continue;
    const __int128 weight = fraction_of(known_time(record, measure.basis, signal), fraction);
    if (weight == 0) continue;
    sums[signal].weight += weight;
    sums[signal].weighted += weight * std::llround(record.readings[signal].mean * kMeanScale);
  }
}

void ActivitySums::add(const ActivitySums& other) {
  for (const Signal signal : records::kSignals) {
    sums[signal].weight += other.sums[signal].weight;
    sums[signal].weighted += other.sums[signal].weighted;
  }
}

std::optional<double> ActivitySums::busy_gpu_hours() const {
  const Sum& busy = sums[Signal::busy];
  if (busy.weight == 0) return std::nullopt;
  return records::gpu_hours(busy.weighted);
}

Activity ActivitySums::means() const {
  Activity activity{};
  for (const Signal signal : records::kSignals) {
    const Sum& sum = sums[signal];
    if (sum.weight == 0) continue;
    const double mean = static_cast<double>(sum.weighted) / static_cast<double>(sum.weight);
    activity[signal] = signal == Signal::busy ? std::min(mean, 1.0) : mean / kMeanScale;
  }
  return activity;
}

void Charge::add(const records::Record& record, Measure measure) {
  time += record.amounts[measure.basis].time;
  if (measure.detail < records::Detail::energy) return;
  metered_time += known_time(record, measure.basis, Signal::power);
  millijoules += record.amounts[measure.basis].millijoules;
}

void Tally::add(const records::Record& record, Measure measure) {
  if (record.line->estimated) estimated += record.amounts[measure.basis].time;
  if (record.line->exclusive) activity.add(record, measure);
}

void Tally::add(const Tally& other) {
  for (const auto& [quote, charge] : other.charges) {
    Charge& sum = charges[quote];
    sum.time += charge.time;
    sum.metered_time += charge.metered_time;
    sum.millijoules += charge.millijoules;
  }
  estimated += other.estimated;
  activity.add(other.activity);
}

records::TotalGpuTime Tally::time() const {
  records::TotalGpuTime sum = 0;
  for (const auto& [quote, charge] : charges) {
    sum += charge.time;
  }
  return sum;
}

std::optional<__int128> Tally::millijoules() const {
  __int128 sum = 0;
  bool metered = false;
  for (const auto& [quote, charge] : charges) {
    sum += charge.millijoules;
    metered = metered || charge.metered_time > 0 || charge.millijoules > 0;
  }
  return metered ? std::optional(sum) : std::nullopt;
}

Result<std::optional<Fine>> Tally::cost() const {
  if (std::ranges::any_of(charges, [](const auto& c) { return c.first->price == nullptr; })) {
    return std::nullopt;
  }
  Fine sum = 0;
  for (const auto& [quote, charge] : charges) {
    const Fine for_time = TRY(cost_of(charge.time, quote->time));
    const Fine for_energy = TRY(cost_of(charge.millijoules, quote->energy));
    sum = TRY(sum_of(sum, for_time));
    sum = TRY(sum_of(sum, for_energy));
  }
  return sum;
}

Result<Settlement> settle(const std::vector<const Tally*>& parts, const Tally& total,
                          const Tariff& tariff) {
  Settlement settlement{.total = uncosted_figures(total)};
  settlement.parts.reserve(parts.size());
  std::vector<std::size_t> priced;
  std::vector<Fine> costs;
  Fine priced_sum = 0;
  for (const Tally* part : parts) {
    if (const std::optional<Fine> cost = TRY(part->cost())) {
      priced.push_back(settlement.parts.size());
      costs.push_back(*cost);
      priced_sum = TRY(sum_of(priced_sum, *cost));
    }
    settlement.parts.push_back(uncosted_figures(*part));
  }
  if (tariff.prices.empty()) return settlement;

  // The total comes from its own charges, so it is the same however they are grouped.
  const std::optional<Fine> whole = TRY(total.cost());
  const Money sum = rounded(whole.value_or(priced_sum), tariff.currency);
  if (whole) settlement.total.cost = sum;
  const std::vector<Money> shares = apportion(sum, costs, tariff.currency);
  for (std::size_t i = 0; i < priced.size(); ++i) {
    settlement.parts[priced[i]].cost = shares[i];
  }
  return settlement;
}

}  // namespace gputally::billing
