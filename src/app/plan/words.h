#pragma once

#include <string>

#include "app/plan/planned.h"

// What is said about a plan, the same in a terminal, on a page and in a memo.
namespace gputally::plan {

// "fits", "does-not-fit" or "unknown".
std::string_view name_of(planning::Verdict verdict);

// "4 GPUs", or "12 GPUs (8 H100 and 4 L4)". `gpus` has a count for each pool.
std::string gpus_words(const std::vector<planning::Pool>& pools, const std::vector<int>& gpus);

// These are whole sentences.
std::string verdict_words(const Planned& planned);
std::string fewest_words(const Planned& planned);
std::string proof_words(const Planned& planned, const planning::Proof& proof);
std::string remedy_words(const Planned& planned, const planning::Remedy& remedy);

// When the last job ends. The schedule must not be empty.
Instant finish_of(const planning::Schedule& schedule);

}  // namespace gputally::plan
