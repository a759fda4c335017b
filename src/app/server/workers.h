#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gputally::server {

// Threads that do jobs in the order in which they came.
class Workers {
 public:
  Workers(std::size_t threads, std::size_t most_waiting);

  // False if too many are waiting.
  [[nodiscard]] bool submit(std::function<void()> job);

 private:
  void work(const std::stop_token& stop);

  std::size_t most_waiting_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::function<void()>> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace gputally::server
