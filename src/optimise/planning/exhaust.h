#pragma once

#include "optimise/planning/local_search.h"

namespace gputally::planning {

struct Exhausted {
  Verdict verdict = Verdict::unknown;
  Placements placements;  // Of the group, if it fits.
};

// Tries every order of some tasks, beside the cores that the others hold. If they do not fit, no
// schedule of all the tasks exists. None of them may be interruptible.
Exhausted exhaust(const Fleet& fleet, const Group& group, Effort effort, const Deadline& deadline);

// The proof for a group that does not fit, less each task that it can do without.
Proof no_order_proof(const Instance& instance, const Sizes& sizes, const Group& group,
                     const Deadline& deadline);

}  // namespace gputally::planning
