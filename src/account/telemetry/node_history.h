#pragma once

#include <map>
#include <string>

#include "account/records/line.h"
#include "account/telemetry/kube_series.h"
#include "account/telemetry/metrics.h"

namespace gputally::telemetry {

// A node as kube-state-metrics lists it at one moment.
struct Listing {
  records::Labels labels;
  std::map<GpuResource, double> capacity;  // Only what is above zero.
  bool hami = false;                       // It offers HAMi's resources.
  bool operator==(const Listing&) const = default;
};

// What prices are chosen by.
struct NodeIdentity {
  std::string provider_id;
  records::Labels labels;
  bool operator==(const NodeIdentity&) const = default;
};

struct NodeHistory {
  Timeline<Listing> listing;
  Timeline<NodeIdentity> identity;  // Reaches into the gaps of the listing.
};

Result<NodeHistory> node_history(const NodeSeries& series, Interval range);

}  // namespace gputally::telemetry
