#include "base/core/large_lists.h"

#include <sys/mman.h>

#include <memory>

namespace gputally {

void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  if (std::align(kHugePage, kHugePage, start, bytes) == nullptr) return;
  madvise(start, bytes - (bytes % kHugePage), MADV_HUGEPAGE);
}

}  // namespace gputally
