#pragma once

#include "account/telemetry/unit_history.h"

namespace gputally::telemetry {

// Known values only.
struct StateInputs {
  Timeline<bool> present;
  Timeline<bool> in_use;
  Timeline<double> total;
  Timeline<double> reserved;
  Timeline<double> own_used;  // The exporter's series that names no pod.
};

// Puts together who is on a card or instance, taking the agent's word before the exporter's.
Timeline<UnitState> states_over_time(const StateInputs& inputs, const UnitSamples& samples);

}  // namespace gputally::telemetry
