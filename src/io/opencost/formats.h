#pragma once

#include "io/opencost/allocation.h"

// The two forms in which allocations come.
namespace gputally::opencost {

Result<std::vector<Allocation>> parse_reply(std::string_view text, const std::string& place);
Result<std::vector<Allocation>> parse_export(std::string_view text, const std::string& place);

// Nothing for an absurd amount.
std::optional<Money> money_of(double amount);

}  // namespace gputally::opencost
