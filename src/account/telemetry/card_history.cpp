#include "account/telemetry/card_history.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/telemetry/standing.h"
#include "account/telemetry/unit_history.h"

namespace gputally::telemetry {
namespace {

// A MIG instance's profile and ID; both are empty for the whole card.
using UnitName = std::pair<std::string_view, std::string_view>;

// A node, and an index on it.
using Slot = std::pair<std::string_view, std::string_view>;

struct CardSamples {
  std::map<UnitName, UnitSamples> units;
  std::map<Slot, Intervals> slots;            // When it reported from each.
  std::vector<std::vector<Instant>> scrapes;  // Of each group of series that are timed together.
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

void file_agents_series(const CardSeries& series, Timeline<double> values, AgentSamples& agent) {
  const Field field = series.metric->field;
  if (field != Field::pod_replicas && field != Field::pod_memory) {
    add_to(agent.of_unit[field], known(std::move(values)));
  } else if (!series.holder.empty()) {
    AgentSamples::Pod& pod = agent.pods[series.holder];
    pod.joined = pod.joined && series.joined;
    pod.uid_known = pod.uid_known || !series.holder_uid.empty();
    add_to(field == Field::pod_replicas ? pod.replicas : pod.bytes, known(std::move(values)));
  }
}

void file_series(const CardSeries& series, Timeline<double> values, CardSamples& card) {
  const Field field = series.metric->field;
  const Intervals extent = extent_of(values);
  UnitSamples& unit = card.units[{series.profile, series.instance}];
  add_to(unit.present, extent);
  add_to(card.slots[{series.node, series.index}], extent);
  // Every instance and sharer repeats the whole card's power.
  if (field == Field::power) add_to(card.watts, std::exchange(values, {}));
  if (series.metric->from_agent()) return file_agents_series(series, std::move(values), unit.agent);
  if (!series.holder.empty()) {
    UnitSamples::Holder& holder = unit.holders[series.holder];
    add_to(holder.replicas[series.replica], extent);
    if (field == Field::used) add_to(holder.used_bytes, values);
  }
  add_to(series.own ? unit.own[field] : unit.copies[field], std::move(values));
}

// These series are timed together: one that a scrape lacks has ended.
Result<void> read_group(std::span<const CardSeries* const> series, Interval range,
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
  Timeline<Slot> slots;
  for (const auto& [slot, reported] : card.slots) {
    slots = overlaid(std::move(slots), timeline_of(united(reported), slot));
  }
  std::vector<Sighting> sightings;
  for (const auto& [time, slot] : slots) {
    Instant last_sample = time.start;
    for (const std::vector<Instant>& scrapes : card.scrapes) {
      const auto after = std::ranges::lower_bound(scrapes, time.end);
      if (after != scrapes.begin()) last_sample = std::max(last_sample, *(after - 1));
    }
    sightings.push_back({time, last_sample, slot.first, slot.second});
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
  // The exporter's series go by field. The agent's all come in one scrape, at other times.
  std::map<std::optional<Field>, std::vector<const CardSeries*>> groups;
  for (const CardSeries* one : series) {
    const CardMetric& metric = *one->metric;
    groups[metric.from_agent() ? std::nullopt : std::optional(metric.field)].push_back(one);
  }
  CardSamples samples;
  for (const auto& [field, group] : groups) {
    TRY(read_group(group, range, samples));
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
