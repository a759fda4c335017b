#pragma once

#include <optional>
#include <vector>

#include "account/attribution/moment.h"
#include "account/attribution/offer.h"

namespace gputally::attribution {

// Who is to be charged on one observed card or MIG instance, by the best evidence for each.
struct Occupants {
  std::vector<telemetry::Claim> holders;  // Without those for whom a request says more.
  std::vector<telemetry::Visitor> trespassers;
  int replicas = 1;     // What the node offers of the unit.
  bool shared = false;  // It may be, even with one replica or one holder.
  // Pods' bytes are their own, and neither copies of the card's nor zeros for want of host PIDs.
  bool measured = false;
  double total_bytes = 0;  // Where measured.
};

Occupants occupants_of(const NodeMoment& node, const Offer& offer, const CardMoment& card,
                       const UnitMoment& unit);

}  // namespace gputally::attribution
