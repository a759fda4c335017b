#include "account/billing/trend_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gputally::billing {
namespace {

using records::gpu_hours;

double nanos_per_unit(Rate rate) {
  return static_cast<double>(rate.amount) / static_cast<double>(rate.per) / kFinePerNano;
}

double ratio(double part, double whole) {
  return whole > 0 ? std::min(part / whole, 1.0) : 0;
}

double sum(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

std::string card_name(const records::Card& card) {
  if (card.uuid.empty()) return fmt::format("#{}", card.ordinal);
  return card.index.empty() ? card.uuid : card.index;
}

}  // namespace

TrendBuilder::TrendBuilder(const std::vector<Interval>& steps, Measure measure, bool filtered)
    : measure_(measure), filtered_(filtered) {
  for (const Interval& step : steps) {
    steps_.push_back({.interval = step});
  }
}

TrendBuilder::Route TrendBuilder::route_for(const records::Line& line, const Terms& terms) {
  std::vector<BandStep>& band = bands_[{line.kind, std::string(terms.team.name)}];
  band.resize(steps_.size());
  Strip& strip = strip_for(line);
  if (terms.model > strip.model) strip.model = terms.model;
  return {&band, &strip, nanos_per_unit(terms.quote->time), nanos_per_unit(terms.quote->energy)};
}

TrendBuilder::Strip& TrendBuilder::strip_for(const records::Line& line) {
  const records::Card& card = *line.card;
  const std::string name = card_name(card);
  const auto [found, is_new] = strips_.try_emplace(
      {line.node->cluster, line.node->name, card.uuid.empty(), name.size(), name, card.uuid});
  if (!is_new) return found->second;
  // A card that is pushed out never returns, so those that stay have missed no record.
  found->second.steps.resize(steps_.size());
  shown_.insert(found->first);
  if (shown_.size() > kMostCards) {
    const auto last = std::prev(shown_.end());
    strips_.at(*last).steps = std::vector<CardStep>();
    shown_.erase(last);
  }
  return found->second;
}

void TrendBuilder::add(const records::Record& record, const Route& route) {
  const Interval interval = record.interval;
  if (!steps_[last_step_].interval.contains(interval.start)) {
    const auto end_of = [](const Step& step) { return step.interval.end; };
    const auto step = std::ranges::upper_bound(steps_, interval.start, {}, end_of);
    last_step_ = std::min<std::size_t>(step - steps_.begin(), steps_.size() - 1);
  }
  if (interval.end <= steps_[last_step_].interval.end) {
    add_part(record, route, last_step_, 1);
    return;
  }
  for (std::size_t step = last_step_; step < steps_.size(); ++step) {
    const Interval part = interval.clipped(steps_[step].interval);
    if (part.empty()) break;
    add_part(record, route, step, in_hours(part.length()) / in_hours(interval.length()));
  }
}

void TrendBuilder::add_part(const records::Record& record, const Route& route, std::size_t step,
                            double fraction) {
  const records::Line& line = *record.line;
  const records::Amounts& amounts = record.amounts[measure_.basis];
  const records::GpuTime time = fraction_of(amounts.time, fraction);
  const records::GpuTime held = line.pod ? time : 0;
  const bool shows_activity = line.exclusive || !filtered_;

  steps_[step].time += time;
  steps_[step].held += held;
  if (shows_activity) steps_[step].activity.add(record, measure_, fraction);

  const double nanos = (static_cast<double>(amounts.time) * route.nanos_per_time) +
                       (static_cast<double>(amounts.millijoules) * route.nanos_per_millijoule);
  (*route.band)[step].time += time;
  (*route.band)[step].nanos += static_cast<__int128>(nanos * fraction);

  if (route.strip->steps.empty()) return;
  CardStep& card = route.strip->steps[step];
  card.existed += time;
  card.held += held;
  if (line.kind != records::Kind::unknown) card.observed += time;
  if (shows_activity) card.activity.add(record, {measure_.basis, records::Detail::busy}, fraction);
}

Trend TrendBuilder::finish(const Scope& scope) const {
  Trend trend{.bands = bands(), .cards_left_out = strips_.size() - shown_.size()};
  for (const Step& step : steps_) {
    trend.steps.push_back({.interval = step.interval,
                           .gpu_hours = gpu_hours(step.time),
                           .held_gpu_hours = gpu_hours(step.held),
                           .busy_gpu_hours = step.activity.busy_gpu_hours(),
                           .activity = step.activity.means()});
  }
  for (const CardKey& key : shown_) {
    const Strip& strip = strips_.at(key);
    Trend::CardStrip card{key.cluster, key.node, key.name, strip.model, {}};
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      card.cells.push_back(cell(strip.steps[i], steps_[i].interval, scope));
    }
    trend.cards.push_back(std::move(card));
  }
  return trend;
}

std::vector<Trend::Band> TrendBuilder::bands() const {
  std::vector<Trend::Band> bands;
  for (const auto& [key, steps] : bands_) {
    Trend::Band band{.kind = key.first, .team = key.second};
    for (const BandStep& step : steps) {
      band.gpu_hours.push_back(gpu_hours(step.time));
      band.cost.push_back(Money{step.nanos}.approximate());
    }
    bands.push_back(std::move(band));
  }
  std::ranges::sort(bands, {}, [](const Trend::Band& band) {
    return std::tuple(band.kind, -sum(band.cost), -sum(band.gpu_hours), band.team);
  });
  return bands;
}

Trend::Cell TrendBuilder::cell(const CardStep& card, Interval step, const Scope& scope) const {
  double existed = gpu_hours(card.existed);
  double observed = gpu_hours(card.observed);
  if (filtered_) {
    // The rest of the card was filtered out, and is taken to be there whenever the source is.
    existed = observed = in_hours(step.length() - total_length(clipped(scope.uncovered, step)));
  }
  return {.observed = ratio(observed, in_hours(step.length())),
          .held = ratio(gpu_hours(card.held), existed),
          .busy = card.activity.means()[records::Signal::busy]};
}

}  // namespace gputally::billing
