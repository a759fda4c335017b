#pragma once

#include <vector>

#include "account/chargeback/account.h"

// The explanation of a closed month.
namespace gputally::chargeback {

// Gives the stretches of the whole fleet the direct costs that the account has for their pods, so
// that an explanation of any part sums to what was charged.
void match_stretches(std::vector<billing::Stretch>& stretches, const Account& account);

// Of one namespace, or one pod in it; both may be globs. One that held nothing is bad input.
Result<billing::Explanation> explanation_of(const Account& account,
                                            std::vector<billing::Stretch> stretches,
                                            const std::string& name_space, const std::string& pod);

}  // namespace gputally::chargeback
