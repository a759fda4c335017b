#pragma once

#include <cstddef>
#include <vector>

namespace gputally {

// Asks the kernel for huge pages wherever a whole one fits in the range. It may decline.
void prefer_huge_pages(void* start, std::size_t bytes);

// For a list that may reach many megabytes, and is filled once. In small pages, the faults of
// touching it take longer than the filling.
template <class Item>
void reserve_large(std::vector<Item>& items, std::size_t count) {
  items.reserve(count);
  prefer_huge_pages(items.data(), items.capacity() * sizeof(Item));
}

}  // namespace gputally
