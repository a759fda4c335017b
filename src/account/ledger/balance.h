#pragma once

#include <optional>
#include <string>

#include "account/records/usage.h"

// In every hour, under every basis, a card's lines add up to the time for which it existed.
namespace gputally::ledger {

// Sorts records and waiting requests by their contents, card by card, so that equal usage is stored
// as equal bytes however it was worked out.
void put_in_order(records::Period& hour);

// For an hour in that order: what is wrong with the first card that does not add up.
std::optional<std::string> find_imbalance(const records::Period& hour);

// For an hour in that order whose records were cut in proportion: scales each card's lines so that
// they add up again.
void rebalance(records::Period& hour);

}  // namespace gputally::ledger
