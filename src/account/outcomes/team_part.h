#pragma once

#include <string>
#include <vector>

#include "account/outcomes/attempts.h"

namespace gputally::outcomes {

struct TeamPart {
  traces::Activity activity;
  Charges charges;
};

// The traces and results of some teams, at the costs that they had among everyone's. It names and
// counts nothing else.
TeamPart part_of(const std::vector<std::string>& teams, const traces::Activity& activity,
                 const Charges& charges, const Attempts& attempts);

}  // namespace gputally::outcomes
