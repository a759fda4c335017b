#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "account/records/usage.h"
#include "base/core/mask.h"
#include "io/prometheus/source.h"

// From samples to usage.
namespace gputally::attribution {

struct EngineOptions {
  std::string cluster = "default";  // For series without a cluster label.
  bool every_card_metric = false;   // See telemetry::FetchPlan.
  bool in_memory = false;  // The source holds all its series already, so a slice of them is free.
  std::shared_ptr<const Mask> mask;  // That of an agent which masks names, if any.
  // Hears that every period before `done` has gone to the sink. May be empty.
  std::function<Result<void>(Instant done)> on_slice;
};

// Reads the window in slices of time, so that memory depends on the fleet and not on the window.
// How it is sliced never changes a period. Periods in which a cluster has nothing are left out.
Result<void> attribute_window(const prometheus::Source& source,
                              const records::UsageRequest& request, const EngineOptions& options,
                              const records::PeriodSink& sink);

// Bills the state at `last`, the newest sample of series that span under a minute, as an hour.
Result<void> attribute_snapshot(const prometheus::Source& source, Instant last,
                                records::Detail detail, const EngineOptions& options,
                                const records::PeriodSink& sink);

}  // namespace gputally::attribution
