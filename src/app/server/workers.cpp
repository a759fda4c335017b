#include "app/server/workers.h"

#include <malloc.h>

#include <utility>

namespace gputally::server {

Workers::Workers(std::size_t threads, std::size_t most_waiting) : most_waiting_(most_waiting) {
  threads_.reserve(threads);
  while (threads_.size() < threads) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

bool Workers::submit(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= most_waiting_) return false;
  waiting_.push_back(std::move(job));
  wake_.notify_one();
  return true;
}

void Workers::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    std::function<void()> job = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    // Each thread's heap would otherwise stay as large as its largest report made it.
    malloc_trim(0);
    lock.lock();
  }
}

}  // namespace gputally::server
