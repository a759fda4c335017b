#pragma once

#include <array>
#include <map>
#include <string_view>

#include "account/telemetry/card_history.h"
#include "account/telemetry/metrics.h"

namespace gputally::telemetry {

using PerField = records::EnumArray<Field, Timeline<double>, kFieldCount>;

// What gputally-agent reported of one card or MIG instance. Known values only.
struct AgentSamples {
  struct Pod {
    Timeline<double> replicas;
    Timeline<double> bytes;
    bool joined = true;      // Its name is the one that other sources use.
    bool uid_known = false;  // So any process of its would be found under its name.
  };

  PerField of_unit{};
  std::map<PodName, Pod> pods;
};

// The standing samples of one card or MIG instance, kUnknown included.
struct UnitSamples {
  struct Holder {
    std::map<std::string_view, Intervals> replicas;  // When it is named, by its vgpu label.
    Timeline<double> used_bytes;
  };

  Intervals present;
  PerField own{};     // Series that name no pod.
  PerField copies{};  // Series that name one.
  std::map<PodName, Holder> holders;
  AgentSamples agent;
};

// Turns samples into states and signals. The caller sets profile and shape.
UnitHistory unit_history(UnitSamples samples, bool is_instance, records::Detail detail);

// Without the spans whose value is kUnknown.
Timeline<double> known(Timeline<double> timeline);

}  // namespace gputally::telemetry
