#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "app/server/workers.h"
#include "io/listener/listener.h"

namespace gputally::server {

// Works out each distinct answer once, however many ask for it, and keeps it while it holds.
class Answers {
 public:
  using Work = std::function<listener::Response()>;

  struct Limits {
    std::size_t threads = 2;
    std::size_t waiting = 256;  // Distinct questions.
    std::size_t kept_bytes = std::size_t{64} << 20U;
    Duration kept_time = 5 * kMinute;  // For what changes unseen, as OpenCost's figures do.
  };

  explicit Answers(Limits limits) : limits_(limits), workers_(limits.threads, limits.waiting) {}

  // Equal keys have equal answers until the generation grows. False if too many are waiting.
  [[nodiscard]] bool ask(const std::string& key, std::uint64_t generation, Work work,
                         const listener::Reply& reply);

 private:
  using Clock = std::chrono::steady_clock;

  struct Job {
    Work work;
    std::uint64_t generation = 0;
    bool started = false;
    std::vector<listener::Reply> replies;
  };
  struct Kept {
    std::shared_ptr<const listener::Response> response;
    Clock::time_point made;
    Clock::time_point used;
  };

  void run(const std::string& key, const std::shared_ptr<Job>& job);
  void keep(const std::string& key, const std::shared_ptr<const listener::Response>& response);
  void forget(const std::string& key);

  Limits limits_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Job>> jobs_;  // The latest for each key.
  std::map<std::string, Kept> kept_;                  // All of one generation.
  std::uint64_t generation_ = 0;
  std::size_t kept_bytes_ = 0;
  Workers workers_;  // Last, so that its threads end first.
};

}  // namespace gputally::server
