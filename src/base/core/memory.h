#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gputally {

// Reserves room that will be filled, and asks for huge pages: faulting in small ones can take
// longer than the work itself.
template <class T>
void reserve_large(std::vector<T>& items, std::size_t count) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  items.reserve(count);
  const std::size_t bytes = count * sizeof(T);
  if (bytes < 2 * kHugePage) return;
  auto* const start = reinterpret_cast<char*>(items.data());
  const std::size_t lead = kHugePage - reinterpret_cast<std::uintptr_t>(start) % kHugePage;
  madvise(start + lead, (bytes - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace gputally
