#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.h"

namespace gputally::prometheus {

struct Label {
  std::string name;
  std::string value;
  auto operator<=>(const Label&) const = default;
};

// What identifies a series.
struct SeriesName {
  std::string metric;
  std::vector<Label> labels;  // Sorted by name. An empty label is an absent one, so none is empty.

  // The label's value, or "" where it is absent.
  [[nodiscard]] std::string_view label(std::string_view name) const;
  // As PromQL would print it, for messages.
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] std::size_t stored_bytes() const;
  auto operator<=>(const SeriesName&) const = default;
};

// Two columns of equal length.
struct Samples {
  std::vector<Instant> times;
  std::vector<double> values;
};

// The particular NaN with which Prometheus records that a series has ended.
inline bool is_stale_marker(double value) {
  return std::bit_cast<std::uint64_t>(value) == 0x7ff0'0000'0000'0002;
}

// Sorts by time, settles equal times as `make_series` does, and drops staleness markers.
void make_tidy(Samples& samples);

// A series whose samples stay in the form in which they came, often compressed, until they are
// read. Any number of threads may read one series at once.
class Series {
 public:
  explicit Series(SeriesName name) : name_(std::move(name)) {}
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  virtual ~Series() = default;

  [[nodiscard]] const SeriesName& name() const { return name_; }

  // Replaces the contents of `out` with the samples in `range`: times strictly rising, and no
  // staleness markers. Returns false if the stored bytes turn out to be damaged.
  [[nodiscard]] virtual bool read(Interval range, Samples& out) const = 0;

  // The memory that holding this series costs its reader.
  [[nodiscard]] virtual std::size_t stored_bytes() const = 0;

 private:
  SeriesName name_;
};

using SeriesRef = std::shared_ptr<const Series>;

// A series from samples in any order. Of two at the same time the larger value stays, and any
// number before NaN, so that order never matters.
SeriesRef make_series(SeriesName name, Samples samples);

}  // namespace gputally::prometheus
