#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/label_filter.h"
#include "io/prometheus/limits.h"
#include "io/prometheus/series.h"

namespace gputally::prometheus {

struct SeriesNameHash {
  std::size_t operator()(const SeriesName& name) const;
};

Error too_many_series(std::size_t limit);

// Gathers the samples of each series from any number of files or replies.
class SeriesTable {
 public:
  struct Rules {
    std::function<bool(std::string_view metric)> wanted;  // Null keeps every metric.
    LabelFilter filter;
    std::size_t max_series = kMaxSeries;
  };

  explicit SeriesTable(Rules rules) : rules_(std::move(rules)) {}

  // Where a series' samples go, or null if it is not wanted. Threads may ask at once, but only one
  // at a time may add samples.
  Result<Samples*> columns_of(SeriesName name);

  // Refuses a mixture of samples with and without timestamps.
  Result<void> note_timing(bool has_timestamp);

  void note_unwanted(std::size_t samples) { unwanted_samples_ += samples; }
  [[nodiscard]] std::size_t unwanted_samples() const { return unwanted_samples_; }

  // From the first sample to the last, both included.
  [[nodiscard]] Interval extent() const;

  // Empties the table into the series that have samples, in order of name.
  std::vector<SeriesRef> take_series();

 private:
  Rules rules_;
  std::mutex mutex_;
  std::unordered_map<SeriesName, Samples, SeriesNameHash> columns_;
  std::size_t unwanted_samples_ = 0;
  bool any_timed_ = false;
  bool any_untimed_ = false;
};

}  // namespace gputally::prometheus
