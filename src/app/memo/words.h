#pragma once

#include <string>
#include <vector>

#include "app/queries/figures_text.h"
#include "app/queries/figures_words.h"
#include "base/render/table.h"
#include "optimise/capacity/memo.h"

// What the memo says to people, the same in a terminal and on a page.
namespace gputally::memo {

// Cost, held, busy and useful.
std::vector<queries::Fact> facts_of(const capacity::Memo& memo);

// Those that one page has room for: the largest, after any that the conclusion rests on.
std::vector<const capacity::Pool*> pools_shown(const capacity::Memo& memo);
render::Table pools_table(const capacity::Memo& memo);
// Queues, fragmentation, reclaimable cards, growth and jobs. What pools share is said once. A note
// without a term continues the one before, and commands stand between backticks.
std::vector<queries::Note> notes_on(const capacity::Memo& memo);

// The largest services, after any that are short. It has no rows where there are none.
render::Table services_table(const capacity::Memo& memo);

// Why the verdict is what it is, and how a purchase request stands by it.
std::vector<std::string> reasons_of(const capacity::Memo& memo);
// "Buy 8 NVIDIA L4.", "No need until 2027-01-05." or "Measure this first."
std::string conclusion_of(const capacity::Memo& memo);

std::string date_of(Instant time, const capacity::Memo& memo);

}  // namespace gputally::memo
