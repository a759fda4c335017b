#include "account/telemetry/card_history.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/telemetry/standing.h"
#include "account/telemetry/unit_history.h"

namespace gputally::telemetry {
namespace {

// A MIG instance's profile and ID; both are empty for the whole card.
using UnitName = std::pair<std::string_view, std::string_view>;

struct CardSamples {
  std::map<UnitName, UnitSamples> units;
  std::map<std::string_view, Intervals> nodes;  // When it reported from each.
  std::vector<std::vector<Instant>> scrapes;    // Of each field.
  Timeline<double> watts;
};

// Copies of one scrape agree; taking the larger makes the result independent of their order.
void add_to(Timeline<double>& timeline, Timeline<double> more) {
  const auto larger = [](double a, double b) { return std::max(a, b); };
  timeline = merged(std::move(timeline), std::move(more), larger);
}

void add_to(Intervals& intervals, const Intervals& more) {
  intervals.insert(intervals.end(), more.begin(), more.end());
}

void file_series(const CardSeries& series, Timeline<double> values, CardSamples& card) {
  const Field field = series.metric->field;
  const Intervals extent = extent_of(values);
  UnitSamples& unit = card.units[{series.profile, series.instance}];
  add_to(unit.present, extent);
  add_to(card.nodes[series.node], extent);
  if (!series.holder.empty()) {
    UnitSamples::Holder& holder = unit.holders[series.holder];
    add_to(holder.replicas[series.replica], extent);
    if (field == Field::used) add_to(holder.used_bytes, values);
  }
  // Every instance and sharer repeats the whole card's power.
  Timeline<double>& of_unit = series.own ? unit.own[field] : unit.copies[field];
  add_to(field == Field::power ? card.watts : of_unit, std::move(values));
}

// The series of one field are timed together: one that a scrape lacks has ended.
Result<void> read_field(std::span<const CardSeries* const> series, Interval range,
                        CardSamples& card) {
  struct Read {
    const CardSeries* series;
    prometheus::Samples samples;
  };
  std::vector<Read> all;
  for (const CardSeries* one : series) {
    Read read{one, {}};
    TRY(read_samples(*one->series, range, read.samples));
    one->metric->clean(read.samples.values);
    if (!read.samples.times.empty()) all.push_back(std::move(read));
  }
  // In order of time, most series only need appending to those before.
  std::ranges::stable_sort(all, {}, [](const Read& read) { return read.samples.times.front(); });
  std::vector<Instant>& scrapes = card.scrapes.emplace_back();
  for (const Read& read : all) {
    add_scrapes(scrapes, read.samples.times);
  }
  for (const Read& read : all) {
    file_series(*read.series, standing(read.samples, scrapes), card);
  }
  return {};
}

std::vector<Sighting> sightings_of(const CardSamples& card) {
  Timeline<std::string_view> nodes;
  for (const auto& [node, reported] : card.nodes) {
    nodes = overlaid(std::move(nodes), timeline_of(united(reported), node));
  }
  std::vector<Sighting> sightings;
  for (const auto& [time, node] : nodes) {
    Instant last_sample = time.start;
    for (const std::vector<Instant>& scrapes : card.scrapes) {
      const auto after = std::ranges::lower_bound(scrapes, time.end);
      if (after != scrapes.begin()) last_sample = std::max(last_sample, *(after - 1));
    }
    sightings.push_back({time, last_sample, node});
  }
  return sightings;
}

records::Card identify(std::span<const CardSeries* const> series) {
  std::string_view index;
  std::string_view model;
  for (const CardSeries* one : series) {
    index = std::max(index, one->index);
    model = std::max(model, one->model);
  }
  return {.uuid = series.front()->uuid, .index = std::string(index), .model = model_name(model)};
}

Result<UnitHistory> finish_unit(const UnitName& name, UnitSamples samples,
                                const records::Card& card, records::Detail detail) {
  const auto& [profile, instance] = name;
  const std::optional<MigShape> shape = mig_shape(profile, card.model);
  if (!shape && !(profile.empty() && instance.empty())) {
    return bad_input(
        fmt::format("instance {} of card {} has the MIG profile \"{}\", whose size is not known",
                    instance, card.uuid, profile),
        "Keep the exporter's GPU_I_PROFILE label, or leave the card out with --selector.");
  }
  samples.present = united(std::move(samples.present));
  for (auto& [pod, holder] : samples.holders) {
    for (auto& [replica, named] : holder.replicas) {
      named = united(std::move(named));
    }
  }
  UnitHistory unit = unit_history(std::move(samples), shape.has_value(), detail);
  unit.profile = profile;
  unit.shape = shape;
  return unit;
}

}  // namespace

Result<CardHistory> card_history(std::span<const CardSeries* const> series, Interval range,
                                 records::Detail detail) {
  std::map<Field, std::vector<const CardSeries*>> by_field;
  for (const CardSeries* one : series) {
    by_field[one->metric->field].push_back(one);
  }
  CardSamples samples;
  for (const auto& [field, of_field] : by_field) {
    TRY(read_field(of_field, range, samples));
  }

  CardHistory history{.card = std::make_shared<const records::Card>(identify(series)),
                      .sightings = sightings_of(samples)};
  if (detail >= records::Detail::energy) history.watts = known(std::move(samples.watts));
  for (auto& [name, unit] : samples.units) {
    history.units.push_back(TRY(finish_unit(name, std::move(unit), *history.card, detail)));
  }
  return history;
}

}  // namespace gputally::telemetry
