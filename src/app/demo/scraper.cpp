#include "app/demo/scraper.h"

#include <algorithm>
#include <utility>

#include "base/core/text.h"

namespace gputally::demo {
namespace {

// How many scrapes come before `time`, if the first is at `first`.
std::int64_t scrapes_before(Instant time, Instant first, Duration step) {
  return time <= first ? 0 : (time - first + step - Duration{1}) / step;
}

class SimulatedSeries final : public prometheus::Series {
 public:
  // Each of the `runs` starts with a scrape.
  SimulatedSeries(prometheus::SeriesName name, Intervals runs, Duration step,
                  Scraper::Values values)
      : Series(std::move(name)), runs_(std::move(runs)), step_(step), values_(std::move(values)) {}

  [[nodiscard]] bool read(Interval range, prometheus::Samples& out) const override {
    out.times.clear();
    for (const Interval run : runs_) {
      const std::int64_t end = scrapes_before(std::min(run.end, range.end), run.start, step_);
      for (auto count = scrapes_before(range.start, run.start, step_); count < end; ++count) {
        out.times.push_back(run.start + count * step_);
      }
    }
    out.values.assign(out.times.size(), 0);
    values_(out.times, out.values);
    return true;
  }

  [[nodiscard]] std::size_t stored_bytes() const override {
    std::size_t bytes = sizeof *this + runs_.size() * sizeof(Interval);
    for (const prometheus::Label& label : name().labels) {
      bytes += sizeof label + label.value.size();
    }
    return bytes;
  }

 private:
  Intervals runs_;
  Duration step_;
  Scraper::Values values_;
};

}  // namespace

Scraper::Scraper(const Cluster& cluster, const std::vector<prometheus::Selector>& selectors,
                 Interval range)
    : cluster_(cluster),
      range_(range.clipped({cluster.window.start, cluster.window.end + Duration{1}})) {
  for (const prometheus::Selector& selector : selectors) {
    wanted_.insert(wanted_.end(), selector.metrics.begin(), selector.metrics.end());
  }
  // Batches of selectors repeat the same few names.
  std::ranges::sort(wanted_);
  wanted_.erase(std::ranges::unique(wanted_).begin(), wanted_.end());
}

bool Scraper::wants(std::string_view metric) const {
  return std::ranges::any_of(wanted_, [&](auto name) { return equal_ignoring_case(name, metric); });
}

void Scraper::add(std::string_view metric, const Labels& labels, const Intervals& when,
                  Values values, Duration offset) {
  if (!wants(metric)) return;

  const Instant first = cluster_.window.start + offset;
  Intervals runs = without(clipped(when, range_), cluster_.prometheus_down);
  for (Interval& run : runs) {
    run.start = first + scrapes_before(run.start, first, cluster_.scrape) * cluster_.scrape;
  }
  std::erase_if(runs, [](Interval run) { return run.empty(); });
  if (runs.empty()) return;

  prometheus::SeriesName name{std::string(metric), labels};
  std::erase_if(name.labels, [](const prometheus::Label& label) { return label.value.empty(); });
  std::ranges::sort(name.labels);
  series_.push_back(std::make_shared<SimulatedSeries>(std::move(name), std::move(runs),
                                                      cluster_.scrape, std::move(values)));
}

void Scraper::add_constant(std::string_view metric, const Labels& labels, const Intervals& when,
                           double value) {
  add(metric, labels, when,
      [value](std::span<const Instant>, std::span<double> out) { std::ranges::fill(out, value); });
}

Labels joined(Labels labels, const Labels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

}  // namespace gputally::demo
