#include "app/server/live.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "account/billing/assessor.h"
#include "app/month_end/charge.h"
#include "app/queries/report.h"
#include "app/server/narrowing.h"
#include "base/core/gpu_catalogue.h"

namespace gputally::server {
namespace {

using records::Record;

// When scraping stops, series lapse one by one within about this time.
constexpr Duration kRaggedEnd = 6 * kMinute;

double mean_share(const Record& record, records::Basis basis) {
  return records::gpu_hours(record.amounts[basis].time) / in_hours(record.interval.length());
}

// The latest of the last few minutes in which the most cards were observed.
Instant clearest_moment(const records::Period& period, Instant end) {
  Instant best = end;
  long most = -1;
  for (Instant time = end - Duration{1}; time > end - kRaggedEnd; time -= kMinute) {
    double cards = 0;
    for (const Record& record : period.records) {
      if (!record.interval.contains(time) || record.line->kind == records::Kind::unknown) continue;
      cards += mean_share(record, records::Basis::slots);
    }
    if (std::lround(cards) <= most) continue;
    most = std::lround(cards);
    best = time;
  }
  return best;
}

std::optional<double> minute_value(const Record& record, std::string_view name, Instant time) {
  const auto signal = std::ranges::find(record.minutes, name, &records::MinuteSignal::name);
  const auto minute =
      static_cast<std::size_t>((time - floor_to(record.interval.start, kMinute)) / kMinute);
  if (signal == record.minutes.end() || minute >= signal->values.size()) return std::nullopt;
  const float value = signal->values[minute];
  return std::isnan(value) ? std::nullopt : std::optional<double>(value);
}

// The records that stand at `time`, each with its share. A card's add up to one.
std::vector<std::pair<const Record*, double>> shares_at(const records::Period& period, Instant time,
                                                        records::Basis basis) {
  std::vector<std::pair<const Record*, double>> shares;
  std::map<std::pair<std::string_view, records::Card>, double> sums;
  for (const Record& record : period.records) {
    if (!record.interval.contains(time)) continue;
    double share = mean_share(record, basis);
    if (basis == records::Basis::memory) {
      share = minute_value(record, records::kShareMinutes, time).value_or(share);
    }
    if (share <= 0) continue;
    shares.emplace_back(&record, share);
    sums[{record.line->node->name, *record.line->card}] += share;
  }
  for (auto& [record, share] : shares) {
    share /= sums.at({record->line->node->name, *record->line->card});
  }
  return shares;
}

Result<std::optional<Money>> hourly_cost(const Record& record, double share, records::Basis basis,
                                         const billing::Quote& quote) {
  if (quote.price == nullptr) return std::nullopt;
  const double millijoules =
      static_cast<double>(record.amounts[basis].millijoules) / in_hours(record.interval.length());
  const billing::Fine cost =
      TRY(billing::cost_of(std::llround(share * records::kGpuHour), quote.time)) +
      TRY(billing::cost_of(std::llround(millijoules), quote.energy));
  return Money{cost / billing::kFinePerNano};
}

void add_memory(Holding& holding, const Record& record, Instant time) {
  const records::Line& line = *record.line;
  if (line.exclusive && line.pod)
    holding.used_bytes = minute_value(record, records::kMemoryMinutes, time);
  const std::optional<double> whole = model_memory(holding.model);
  if (!whole) return;
  const double own = *whole * mean_share(record, records::Basis::memory);
  if (line.rule == records::Rule::stranded) holding.stranded_bytes = own;
  if (holding.used_bytes) holding.stranded_bytes = std::max(0.0, own - *holding.used_bytes);
}

Result<void> add_cluster(const Asking& asking, const cli::Usage& whole, const std::string& cluster,
                         Instant end, std::vector<Holding>& holdings) {
  const Instant start = floor_to(end - Duration{1}, kHour);
  billing::Assessor assessor({.window = {start, start + kHour},
                              .measure = {whole.basis, records::Detail::minutes},
                              .filter = billing::Filter({}, {})},
                             whole.tariff);
  const auto add = [&](const records::Period& period) -> Result<void> {
    if (period.cluster != cluster) return {};
    TRY(assessor.enter(period));
    for (const Record& record : period.records) {
      assessor.see(*record.line);
    }
    const Instant time = clearest_moment(period, end);
    for (const auto& [record, share] : shares_at(period, time, whole.basis)) {
      const billing::Terms terms = assessor.assess(*record->line);
      if (!asking.viewer.sees(terms.team.name)) continue;
      Holding holding{record->line, std::string(terms.model), std::string(terms.team.name), share,
                      TRY(hourly_cost(*record, share, whole.basis, *terms.quote))};
      const records::Reading& busy = record->readings[records::Signal::busy];
      if (busy.known > Duration{}) holding.busy = busy.mean;
      add_memory(holding, *record, time);
      holdings.push_back(std::move(holding));
    }
    return {};
  };
  return whole.source->read(assessor.usage_request(), add, {});
}

}  // namespace

Result<std::vector<Holding>> holdings_now(const Asking& asking, const cli::Usage& whole,
                                          const DataEnds& ends) {
  std::vector<Holding> holdings;
  for (const auto& [cluster, end] : ends) {
    if (end > *latest(ends) - kDay) TRY(add_cluster(asking, whole, cluster, end, holdings));
  }
  const auto place = [](const Holding& holding) {
    const records::Line& line = *holding.line;
    // So that card 10 follows card 9.
    const std::size_t digits = line.card->index.size();
    return std::tuple_cat(std::tie(line.node->cluster, line.node->name), std::tuple(digits),
                          std::tie(line.card->index, *line.card, line.kind));
  };
  std::ranges::stable_sort(holdings, {}, place);
  return holdings;
}

Result<chargeback::Account> month_so_far(const Asking& asking, const cli::Usage& usage) {
  const Instant now = floor_to(asking.now, kHour);
  Interval window = usage.window_given ? usage.window : usage.tariff.calendar.month_of(now - kHour);
  if (window.contains(now - kHour)) window.end = now;
  const billing::BillRequest bill{.window = window, .basis = usage.basis, .by = {"team"}};
  month_end::Charged charged =
      TRY(month_end::charge(*usage.source, {.bill = bill}, usage.tariff, asking.listeners()));
  if (charged.account.bill.scope.covered == 0) {
    return std::unexpected(queries::nothing_in(*usage.source, window));
  }
  if (!asking.viewer.reads_all) forget_missing_labels(charged.account.bill.scope);
  return std::move(charged.account);
}

}  // namespace gputally::server
