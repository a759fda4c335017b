#pragma once

#include <span>
#include <vector>

#include "account/attribution/moment.h"

namespace gputally::attribution {

// Whether the exporter measured each pod's memory on this unit, instead of copying the card's or
// reading zero for all.
bool memory_known_per_pod(const CardMoment& card, const UnitMoment& unit);

// Divides one observed card or MIG instance among `holders`, and adds the parts. Under each basis
// they sum to the unit's size. `replicas` is what the node offers of it; `shared` may hold even
// where that is 1.
void split_unit(const NodeMoment& node, std::size_t card, const UnitMoment& unit,
                std::span<const telemetry::Claim* const> holders, int replicas, bool shared,
                std::vector<Part>& parts);

}  // namespace gputally::attribution
