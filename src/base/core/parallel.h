#pragma once

#include <cstddef>
#include <functional>

#include "base/core/error.h"

namespace gputally {

// The cores that this process may run on.
std::size_t core_count();

// Calls `work` once for each index below `count`, on all cores, and waits for every call.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

// The same, for work that can fail. Returns the error of the lowest index.
Result<void> try_parallel_for(std::size_t count,
                              const std::function<Result<void>(std::size_t)>& work);

}  // namespace gputally
