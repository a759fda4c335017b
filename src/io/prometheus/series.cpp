#include "io/prometheus/series.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/prometheus/promql.h"

namespace gputally::prometheus {
namespace {

class ColumnSeries final : public Series {
 public:
  ColumnSeries(SeriesName name, Samples samples)
      : Series(std::move(name)), samples_(std::move(samples)) {}

  [[nodiscard]] bool read(Interval range, Samples& out) const override {
    const auto& times = samples_.times;
    const auto first = std::ranges::lower_bound(times, range.start);
    const auto last = std::lower_bound(first, times.end(), range.end);
    const auto values = samples_.values.begin() + (first - times.begin());
    out.times.assign(first, last);
    out.values.assign(values, values + (last - first));
    return true;
  }

  [[nodiscard]] std::size_t stored_bytes() const override {
    return name().stored_bytes() + samples_.times.capacity() * sizeof(Instant) +
           samples_.values.capacity() * sizeof(double);
  }

 private:
  Samples samples_;
};

bool already_tidy(const Samples& samples) {
  Instant previous = Instant::min();
  for (std::size_t i = 0; i < samples.times.size(); ++i) {
    if (samples.times[i] <= previous || is_stale_marker(samples.values[i])) return false;
    previous = samples.times[i];
  }
  return true;
}

Samples tidied(const Samples& samples) {
  std::vector<std::size_t> order(samples.times.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(samples.times)) {
    std::ranges::sort(order, {}, [&](std::size_t index) { return samples.times[index]; });
  }

  Samples tidy;
  tidy.times.reserve(order.size());
  tidy.values.reserve(order.size());
  for (const std::size_t index : order) {
    const double value = samples.values[index];
    if (is_stale_marker(value)) continue;
    if (tidy.times.empty() || tidy.times.back() != samples.times[index]) {
      tidy.times.push_back(samples.times[index]);
      tidy.values.push_back(value);
    } else if (std::isnan(tidy.values.back()) || value > tidy.values.back()) {
      tidy.values.back() = value;
    }
  }
  return tidy;
}

}  // namespace

std::string_view SeriesName::label(std::string_view name) const {
  const auto found = std::ranges::find(labels, name, &Label::name);
  return found == labels.end() ? std::string_view() : found->value;
}

std::string SeriesName::to_string() const {
  if (labels.empty()) return metric;
  std::string text = metric;
  for (const Label& label : labels) {
    text += &label == &labels.front() ? '{' : ',';
    text += label.name + '=' + promql_string(label.value);
  }
  return text + '}';
}

std::size_t SeriesName::stored_bytes() const {
  std::size_t bytes = sizeof(SeriesName) + metric.size();
  for (const Label& label : labels) {
    bytes += sizeof(Label) + label.name.size() + label.value.size();
  }
  return bytes;
}

void make_tidy(Samples& samples) {
  if (!already_tidy(samples)) samples = tidied(samples);
}

SeriesRef make_series(SeriesName name, Samples samples) {
  make_tidy(samples);
  return std::make_shared<ColumnSeries>(std::move(name), std::move(samples));
}

}  // namespace gputally::prometheus
