#pragma once

#include <string>
#include <vector>

#include "account/outcomes/report.h"
#include "app/queries/figures_text.h"
#include "app/queries/figures_words.h"

// What is said to people about outcomes, the same in a terminal and on a page.
namespace gputally::outcome_report {

inline constexpr const char* kRepricingWords =
    "Untested for quality: the same tokens at another model's prices. That model would use other "
    "tokens and succeed at another rate, so this gives no cost per verified outcome.";

// Cost per verified outcome, all cost, success and what was lost.
std::vector<queries::Fact> facts_of(const outcomes::Report& report);

// "0.12 to 0.31", "over 0.12", or a dash.
std::string interval_words(const outcomes::Tally& tally, int places);

// One for each workflow that ran on several models: which wins, and whether that is sure.
std::vector<std::string> comparison_words(const outcomes::Report& report);

// How shared and idle cost was assigned, and what could not be joined.
std::vector<queries::Note> method_of(const outcomes::Report& report);

}  // namespace gputally::outcome_report
