#include <map>
#include <set>

#include "base/core/text.h"
#include "io/prometheus/files.h"

namespace gputally::prometheus {
namespace {

class MemorySource final : public Source {
 public:
  explicit MemorySource(std::vector<SeriesRef> series) {
    for (SeriesRef& one : series) {
      by_metric_[lower_case(one->name().metric)].push_back(std::move(one));
    }
  }

  [[nodiscard]] Result<std::vector<SeriesRef>> fetch(const std::vector<Selector>& selectors,
                                                     Interval /*range*/) const override {
    std::set<std::string> metrics;
    for (const Selector& selector : selectors) {
      for (const std::string& metric : selector.metrics) {
        metrics.insert(lower_case(metric));
      }
    }
    std::vector<SeriesRef> found;
    for (const auto& [metric, series] : by_metric_) {
      if (metrics.contains(metric)) found.insert(found.end(), series.begin(), series.end());
    }
    return found;
  }

 private:
  std::map<std::string, std::vector<SeriesRef>> by_metric_;
};

}  // namespace

std::unique_ptr<Source> memory_source(std::vector<SeriesRef> series) {
  return std::make_unique<MemorySource>(std::move(series));
}

}  // namespace gputally::prometheus
