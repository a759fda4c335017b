#pragma once

#include "optimise/capacity/memo.h"
#include "optimise/waste/observations.h"

namespace gputally::capacity {

// Sets the pool's cards, their price and how the free ones lie, as at the end of the window.
void take_inventory(const waste::PoolLog& log, Pool& pool);

}  // namespace gputally::capacity
