#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/limits.h"
#include "io/prometheus/source.h"

namespace gputally::prometheus {

class Input;
class SeriesTable;

struct FileOptions {
  // Series of other metrics are checked for syntax and dropped. May be called from any thread.
  std::function<bool(std::string_view metric)> wanted;
  std::vector<Matcher> matchers;  // The user's label selector.
  Instant untimed;                // The time given to samples that have none.
  std::size_t max_series = kMaxSeries;
  // Is offered each file of text first, and returns whether it took it. May be empty.
  std::function<Result<bool>(Input& input, const std::string& place, SeriesTable& table)>
      other_format;
};

struct SavedSeries {
  std::vector<SeriesRef> series;  // One for each name, across all the files.
  // The first and last sample of those series; meaningless where there are none.
  Instant first;
  Instant last;
  std::size_t other_samples = 0;  // Samples that were read and not wanted.
};

// Reads Prometheus text, OpenMetrics and query replies in JSON, gzipped or not. "-" is standard
// input. Wanted samples with and without timestamps cannot be mixed.
Result<SavedSeries> read_files(const std::vector<std::string>& paths, const FileOptions& options);

// Serves series that are already in memory.
std::unique_ptr<Source> memory_source(std::vector<SeriesRef> series);

}  // namespace gputally::prometheus
