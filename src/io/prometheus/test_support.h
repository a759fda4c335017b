#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "io/prometheus/series.h"

// Shared by this folder's tests.
namespace gputally::prometheus {

using Points = std::vector<std::pair<std::int64_t, double>>;

inline Points points_of(const Series& series, Interval range = kAllTime) {
  Samples samples;
  EXPECT_TRUE(series.read(range, samples));
  Points points;
  for (std::size_t index = 0; index < samples.times.size(); ++index) {
    points.emplace_back(unix_ms(samples.times[index]), samples.values[index]);
  }
  return points;
}

// `bytes` with a few of them changed, repeated or removed.
inline std::string mutated(std::string bytes, std::mt19937& random) {
  constexpr std::string_view kTelling = "{}[]\",=\\#\n\r :-+.e0";
  for (auto edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    switch (random() % 4) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes[at] = kTelling[random() % kTelling.size()];
        break;
      case 2:
        bytes.erase(at, 1 + random() % 8);
        break;
      default:
        bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 16));
    }
  }
  return bytes;
}

}  // namespace gputally::prometheus
