#include "account/telemetry/unit_history.h"

#include <algorithm>

#include "account/telemetry/standing.h"
#include "account/telemetry/unit_states.h"

namespace gputally::telemetry {
namespace {

using records::Signal;

constexpr double kInUseBusy = 0.05;
constexpr double kInUseBytes = kGiB;

// The agent's value where it has one, else the exporter's own series for the card, else a copy.
Timeline<double> take_known(UnitSamples& samples, Field field) {
  Timeline<double> exported =
      known(overlaid(std::move(samples.own[field]), std::move(samples.copies[field])));
  return overlaid(samples.agent.of_unit[field], std::move(exported));
}

Intervals at_least(const Timeline<double>& timeline, double threshold) {
  Intervals reached;
  for (const auto& [time, value] : timeline) {
    if (value < threshold) continue;
    if (!reached.empty() && reached.back().end == time.start) {
      reached.back().end = time.end;
    } else {
      reached.push_back(time);
    }
  }
  return reached;
}

// Used + free + reserved. Exporters before 4.4 have no reserved, so a reported total comes between.
Timeline<double> total_bytes(const Timeline<double>& used, const Timeline<double>& free,
                             const Timeline<double>& reserved, const Timeline<double>& reported) {
  if (free.empty()) return reported;
  Timeline<double> total;
  Cursor in_used(used);
  Cursor in_free(free);
  Cursor in_reserved(reserved);
  Cursor in_reported(reported);
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    const double* used_now = sweep.read(in_used);
    const double* free_now = sweep.read(in_free);
    const double* reserved_now = sweep.read(in_reserved);
    const double* reported_now = sweep.read(in_reported);
    const bool summable = used_now != nullptr && free_now != nullptr;
    if (summable && reserved_now != nullptr) {
      append(total, sweep.step(), *used_now + *free_now + *reserved_now);
    } else if (reported_now != nullptr) {
      append(total, sweep.step(), *reported_now);
    } else if (summable) {
      append(total, sweep.step(), *used_now + *free_now);
    }
  }
  std::erase_if(total, [](const Span<double>& span) { return span.value <= 0; });
  return total;
}

Timeline<double> fraction_used(const Timeline<double>& used, const Timeline<double>& total) {
  Timeline<double> fraction;
  Cursor in_used(used);
  Cursor in_total(total);
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    const double* part = sweep.read(in_used);
    const double* whole = sweep.read(in_total);
    if (part != nullptr && whole != nullptr && *whole > 0) {
      append(fraction, sweep.step(), std::min(1.0, *part / *whole));
    }
  }
  return fraction;
}

}  // namespace

Timeline<double> known(Timeline<double> timeline) {
  std::erase_if(timeline, [](const Span<double>& span) { return span.value == kUnknown; });
  return timeline;
}

UnitHistory unit_history(UnitSamples samples, bool is_instance, records::Detail detail) {
  StateInputs inputs{.present = timeline_of(samples.present, true)};
  if (!samples.holders.empty()) inputs.own_used = known(samples.own[Field::used]);

  UnitHistory unit;
  Timeline<double>& busy = unit.signals[Signal::busy];
  // Under MIG, the exporter's GPU_UTIL is missing or always 0.
  if (is_instance) samples.own[Field::utilisation] = samples.copies[Field::utilisation] = {};
  busy = take_known(samples, Field::utilisation);
  if (extent_of(busy) != samples.present) {
    busy = overlaid(std::move(busy), take_known(samples, Field::engine));
  }
  unit.used_bytes = take_known(samples, Field::used);

  inputs.in_use = overlaid(timeline_of(at_least(unit.used_bytes, kInUseBytes), true),
                           timeline_of(at_least(busy, kInUseBusy), true));
  inputs.reserved = take_known(samples, Field::reserved);
  inputs.total = total_bytes(unit.used_bytes, take_known(samples, Field::free), inputs.reserved,
                             take_known(samples, Field::total));
  unit.states = states_over_time(inputs, samples);

  if (detail >= records::Detail::signals) {
    unit.signals[Signal::sm] = take_known(samples, Field::sm);
    unit.signals[Signal::tensor] = take_known(samples, Field::tensor);
    unit.signals[Signal::bandwidth] =
        overlaid(take_known(samples, Field::dram), take_known(samples, Field::memory_copy));
    unit.signals[Signal::memory] = fraction_used(unit.used_bytes, inputs.total);
  }
  return unit;
}

}  // namespace gputally::telemetry
