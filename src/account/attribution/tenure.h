#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "account/attribution/moment.h"
#include "account/telemetry/cluster.h"

namespace gputally::attribution {

// One line's shares over time, and where its activity is to be read.
struct Tenure {
  records::LineRef line;
  const telemetry::CardHistory* card = nullptr;  // Null on an inferred card.
  const telemetry::UnitHistory* unit = nullptr;  // Null there, and outside every MIG instance.
  telemetry::Timeline<Shares> shares;
};

// Collects the parts of successive moments of one node into tenures.
class TenureBook {
 public:
  TenureBook(const telemetry::Cluster& cluster, const telemetry::NodeTelemetry& node)
      : cluster_(cluster), node_(node) {}

  // Moments must come in order of time.
  void enter(Interval time, const NodeMoment& moment, const telemetry::NodeIdentity* identity,
             std::span<const Part> parts);

  std::vector<Tenure> close() && { return std::move(tenures_); }

 private:
  using CardRef = std::shared_ptr<const records::Card>;
  using NodeRef = std::shared_ptr<const records::Node>;
  using Key = std::tuple<const records::Card*, const telemetry::UnitHistory*, const records::Node*,
                         const records::Pod*, Grounds>;

  const NodeRef& node_record(const telemetry::NodeIdentity* identity, std::size_t cards);
  const CardRef& card_record(const CardMoment& card, std::size_t position);
  void enter_part(Interval time, const NodeMoment& moment, const NodeRef& node, const Part& part,
                  const telemetry::PodRef& pod);

  const telemetry::Cluster& cluster_;
  const telemetry::NodeTelemetry& node_;
  std::map<std::pair<const telemetry::NodeIdentity*, std::size_t>, NodeRef> nodes_;
  std::map<std::pair<std::size_t, std::string_view>, CardRef> inferred_cards_;
  std::map<Key, std::size_t> positions_;
  std::vector<Tenure> tenures_;
};

}  // namespace gputally::attribution
