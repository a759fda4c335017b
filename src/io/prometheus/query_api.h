#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/endpoint.h"
#include "io/prometheus/series_table.h"

namespace gputally::prometheus {

// Fetches raw samples through /api/v1/query, which every compatible server has. `query_range`
// would fill gaps with old samples.
class QueryApi {
 public:
  using OnWarning = std::function<void(const std::string&)>;

  QueryApi(const Endpoint& endpoint, OnWarning on_warning)
      : endpoint_(endpoint), on_warning_(std::move(on_warning)) {}

  [[nodiscard]] Result<std::vector<SeriesRef>> fetch(const std::vector<Query>& queries,
                                                     Interval range) const;
  [[nodiscard]] Result<bool> may_have(const Query& query, Interval range) const;

 private:
  struct Reply;

  Result<void> fetch_into(SeriesTable& table, const std::string& selector, Interval range) const;
  [[nodiscard]] Result<Reply> ask(const std::string& selector, Interval range) const;
  Result<void> read_into(SeriesTable& table, const Reply& reply, Interval range) const;

  const Endpoint& endpoint_;
  OnWarning on_warning_;
  mutable std::atomic<bool> refuses_post_ = false;
};

}  // namespace gputally::prometheus
