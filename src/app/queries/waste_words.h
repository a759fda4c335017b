#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "app/queries/figures_text.h"
#include "app/queries/figures_words.h"
#include "app/queries/patches.h"
#include "base/render/table.h"
#include "optimise/waste/waste.h"

// What is said to people about waste, the same in a terminal and on a page.
namespace gputally::queries {

// Past this many findings, the rest are listed without their evidence.
inline constexpr std::size_t kMostDetailed = 20;

// Cost of idle time, cards freed, whole nodes freed and cash saved.
std::vector<Fact> facts_of(const waste::Report& report);
// Stranded memory and energy.
std::vector<Note> side_figures(const waste::Report& report);

// Empty for the cluster of metrics that name none.
std::string shown_cluster(const std::string& cluster);
// "legal/summariser", with any shown cluster in front.
std::string name_of(const waste::Workload& workload);
std::string subject_of(const waste::Finding& finding);

// The ranked list, from the finding at index `first` on.
render::Table findings_table(const waste::Report& report, std::size_t first = 0);
// Evidence, action, risk, what to supply and patches. A note that continues another has no term.
std::vector<Note> details_of(const waste::Finding& finding, const FindingPatches& patches);
std::string nothing_found_words(const waste::Report& report);

std::vector<Note> assumptions_of(const waste::Report& report);

render::Table replay_table(const waste::Report& report);
inline constexpr const char* kReplayWords =
    "The window's traffic, minute by minute, against the cards that the plan leaves. Peak is of "
    "their capacity.";
inline constexpr const char* kHoldoutWords =
    "A plan is sized for the peak that it is replayed against, so the hold-out is the harder test: "
    "it is sized on the first half of the window alone, and replays the second.";

}  // namespace gputally::queries
