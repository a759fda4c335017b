#pragma once

#include <string_view>

#include "io/prometheus/series.h"

namespace gputally::prometheus {

// Appends the samples of a chunk in Prometheus's XOR encoding, staleness markers included. Returns
// false, leaving rubbish in `out`, if the bytes are not such a chunk.
[[nodiscard]] bool decode_xor_chunk(std::string_view chunk, Samples& out);

}  // namespace gputally::prometheus
