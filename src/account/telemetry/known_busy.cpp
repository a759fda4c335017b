#include "account/telemetry/known_busy.h"

#include <algorithm>
#include <map>

#include "account/telemetry/card_series.h"
#include "account/telemetry/standing.h"

namespace gputally::telemetry {
namespace {

bool is_exporters_utilisation(const prometheus::SeriesRef& series) {
  const CardMetric* metric = card_metric(series->name().metric);
  return metric != nullptr && metric->field == Field::utilisation && !metric->from_agent();
}

// Times the series together, as card_history does.
Result<bool> always_known(const std::vector<const CardSeries*>& card, Interval range,
                          double below) {
  const std::string_view cluster = card.front()->series->name().label("cluster");
  std::vector<prometheus::Samples> all;
  std::vector<Instant> scrapes;
  for (const CardSeries* one : card) {
    if (!one->profile.empty() || one->series->name().label("cluster") != cluster) return false;
    prometheus::Samples& samples = all.emplace_back();
    TRY(read_samples(*one->series, range, samples));
    one->metric->clean(samples.values);
    const auto is_out = [&](double busy) { return busy == kUnknown || busy >= below; };
    if (std::ranges::any_of(samples.values, is_out)) return false;
    // Only the times matter now, and equal values make one span.
    std::ranges::fill(samples.values, 0);
    add_scrapes(scrapes, samples.times);
  }
  std::vector<Interval> known;
  for (const prometheus::Samples& samples : all) {
    std::ranges::copy(extent_of(standing(samples, scrapes)), std::back_inserter(known));
  }
  return without({range.widened(-kHorizon)}, united(std::move(known))).empty();
}

}  // namespace

Result<std::vector<std::string>> cards_with_known_busy(
    const std::vector<prometheus::SeriesRef>& series, Interval range, std::size_t most_bytes,
    double below) {
  std::vector<prometheus::SeriesRef> utilisation;
  std::ranges::copy_if(series, std::back_inserter(utilisation), is_exporters_utilisation);
  const std::vector<CardSeries> described = TRY(describe_card_series(utilisation));
  std::map<std::string_view, std::vector<const CardSeries*>> cards;
  for (const CardSeries& one : described) {
    cards[one.series->name().label("UUID")].push_back(&one);
  }
  cards.erase("");

  std::vector<std::string> known;
  std::size_t bytes = 0;
  for (const auto& [uuid, card] : cards) {
    if (bytes >= most_bytes) break;
    if (!TRY(always_known(card, range, below))) continue;
    known.emplace_back(uuid);
    bytes += uuid.size() + 1;
  }
  return known;
}

}  // namespace gputally::telemetry
