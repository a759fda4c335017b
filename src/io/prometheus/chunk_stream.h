#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/chunk_series.h"
#include "io/prometheus/series_table.h"

namespace gputally::prometheus {

// Reads a streamed reply to remote read: frames of ChunkedReadResponse, each after its length and
// checksum.
class ChunkStream {
 public:
  explicit ChunkStream(Interval range) : range_(range) {}

  // Takes the next bytes, cut anywhere.
  Result<void> add(std::string_view bytes);

  // The series with chunks in the range, in order of name.
  Result<std::vector<SeriesRef>> finish();

  // Whether the error came from sound chunks in an encoding other than XOR.
  [[nodiscard]] bool met_other_encoding() const { return met_other_encoding_; }

 private:
  Result<bool> take_frame(std::string_view& bytes);
  Result<void> read_frame(std::string_view payload);
  Result<void> read_series(std::string_view message);
  Result<void> read_chunk(std::string_view message, Chunks& chunks);

  Interval range_;
  std::string pending_;
  std::unordered_map<SeriesName, Chunks, SeriesNameHash> series_;
  bool met_other_encoding_ = false;
};

// The checksum of a frame's payload.
std::uint32_t crc32c(std::string_view bytes);

}  // namespace gputally::prometheus
