#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "app/server/asking.h"

namespace gputally::server {

// Shares, costs and budgets at the latest moment that the ledger has.
Result<Document> fleet_metrics(const Asking& asking);

// What the server has done. Any thread may use it.
class Counters {
 public:
  // `route` is never the caller's own text.
  void count_request(const std::string& route, unsigned status);
  void count_collection(bool succeeded);

  [[nodiscard]] bool collecting_fails() const { return collecting_fails_; }
  [[nodiscard]] std::string metrics(bool config_ok) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, unsigned>, std::int64_t> requests_;
  std::int64_t collections_ = 0;
  std::int64_t failed_collections_ = 0;
  std::atomic<bool> collecting_fails_ = false;
};

}  // namespace gputally::server
