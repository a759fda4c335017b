#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/core/error.h"
#include "optimise/packing/deadline.h"
#include "optimise/packing/part.h"

namespace gputally::packing {

struct SharedCards {
  std::vector<std::vector<std::size_t>> cards;  // Each lists places in `parts`.
  std::int64_t lower_bound = 0;
};

// Bin packing. Each part must fit an empty card, and either all are MIG instances or none.
Result<SharedCards> share_cards(const std::vector<Part>& parts, std::int64_t capacity,
                                const Deadline& deadline);

}  // namespace gputally::packing
