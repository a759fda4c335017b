#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/prometheus/series.h"

namespace gputally::prometheus {

// The XOR chunks of one series, in any order. They may overlap.
struct Chunks {
  struct Entry {
    Instant first;
    Instant last;
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  std::vector<Entry> entries;
  std::string bytes;

  void add(Instant first, Instant last, std::string_view chunk) {
    entries.push_back({first, last, bytes.size(), chunk.size()});
    bytes += chunk;
  }
};

// A series that stays compressed, and shows only its samples in `range`.
SeriesRef make_chunk_series(SeriesName name, Chunks chunks, Interval range);

}  // namespace gputally::prometheus
