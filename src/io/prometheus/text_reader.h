#pragma once

#include <deque>
#include <memory>
#include <string>

#include "base/core/error.h"
#include "io/prometheus/input.h"
#include "io/prometheus/line_cutter.h"
#include "io/prometheus/series_table.h"
#include "io/prometheus/text_parser.h"

namespace gputally::prometheus {

// Reads Prometheus text and OpenMetrics into a table, on all cores. What it learns of the series
// in one file serves for the next.
class TextReader {
 public:
  TextReader(SeriesTable& table, Instant untimed);

  Result<void> read(Input& input, const std::string& place);

 private:
  struct Worker {
    TextParser parser;
    std::unique_ptr<LineCutter::Buffer> buffer;
  };

  SeriesTable& table_;
  std::deque<Worker> workers_;
};

}  // namespace gputally::prometheus
