#include "base/core/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace gputally {

std::size_t core_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      work(index);
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t thread = 1; thread < std::min(count, core_count()); ++thread) {
    helpers.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

Result<void> try_parallel_for(std::size_t count,
                              const std::function<Result<void>(std::size_t)>& work) {
  std::vector<Result<void>> results(count);
  parallel_for(count, [&](std::size_t index) { results[index] = work(index); });
  for (Result<void>& result : results) {
    TRY(std::move(result));
  }
  return {};
}

}  // namespace gputally
