#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/series_table.h"

namespace gputally::prometheus {

// What a run of whole lines held. Lines count from 1 within the piece, and 0 means none.
struct ParsedPiece {
  struct Sample {
    Samples* columns = nullptr;
    Instant time;
    double value = 0;
  };

  std::vector<Sample> samples;
  std::size_t unwanted_samples = 0;
  std::size_t lines = 0;  // Up to and including the line of any error.
  std::size_t first_timed_line = 0;
  std::size_t first_untimed_line = 0;
  // Whether OpenMetrics samples still wait for their "# EOF"; empty if the piece has neither.
  std::optional<bool> awaits_eof;
  std::optional<Error> error;
};

// Parses Prometheus text and OpenMetrics on one thread. Nearly all of a file is series text that
// has been seen before, and in the same order, so that text is compared and not parsed again.
class TextParser {
 public:
  TextParser(SeriesTable& table, Instant untimed) : table_(table), untimed_(untimed) {}

  ParsedPiece parse(std::string_view text);

 private:
  struct Known {
    std::string text;
    Samples* columns = nullptr;
    Known* successor = nullptr;  // The series that came next the last time.
  };

  Result<void> parse_line(std::string_view line, ParsedPiece& piece);
  Result<void> parse_sample(std::string_view rest, Samples* columns, ParsedPiece& piece) const;
  Known* predicted(std::string_view line) const;
  Result<Known*> look_up(std::string_view line);
  void forget_if_full();

  SeriesTable& table_;
  Instant untimed_;
  std::deque<Known> known_;
  std::unordered_map<std::string_view, Known*> by_text_;
  std::size_t known_bytes_ = 0;
  Known* previous_ = nullptr;
  std::size_t usual_samples_ = 0;
};

}  // namespace gputally::prometheus
