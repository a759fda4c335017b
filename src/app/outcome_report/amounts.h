#pragma once

#include <optional>
#include <string>

#include "account/outcomes/report.h"

// Amounts for programs and for people.
namespace gputally::outcome_report {

using outcomes::Fine;

// Exact, so that the parts add up, and with at least six places.
std::string decimal(Fine amount);
// The same for a quotient, which is first rounded to twelve places.
std::string quotient_decimal(Fine amount);

// Enough places to show a few digits of amounts up to this one.
int places_for(double largest);
std::string shown(Fine amount, int places);
std::string shown(Fine amount);
// "≥1.20" where a part of it is unpriced, and "unpriced" where all is.
std::string shown(const outcomes::Cost& cost, int places);
std::string shown(const outcomes::Cost& cost);

// Of input and output together. Unknown without tokens, or with an unpriced part.
std::optional<Fine> per_million(const outcomes::Cost& cost, const records::Tokens& tokens);

}  // namespace gputally::outcome_report
