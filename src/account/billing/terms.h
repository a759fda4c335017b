#pragma once

#include <string_view>

#include "account/billing/quotes.h"
#include "account/billing/teams.h"

namespace gputally::billing {

struct Standing {
  bool admitted = false;  // By the filter.
  bool unowned = false;   // There are team rules, and none matches.
};

// What the tariff makes of a line, between two boundaries.
struct Terms {
  std::string_view model;
  Team team;  // Without a name on the platform's lines.
  const Quote* quote = nullptr;
  Standing standing;
};

}  // namespace gputally::billing
