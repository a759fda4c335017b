#pragma once

#include <cstddef>
#include <functional>

namespace gputally {

// The cores that this process may run on.
std::size_t core_count();

// Calls `work` once for each index below `count`, on all cores, and waits for every call.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace gputally
