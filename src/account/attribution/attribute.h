#pragma once

#include <vector>

#include "account/attribution/moment.h"

namespace gputally::attribution {

// The rules of the bill, for one node at one moment. With `infer_cards`, first adds to `node` the
// cards that its labels or capacity imply. Under each basis, each card's parts sum to exactly one
// card. The parts point into `node`, and no two differ only in their shares.
std::vector<Part> attribute(NodeMoment& node, bool infer_cards);

}  // namespace gputally::attribution
