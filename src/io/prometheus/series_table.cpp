#include "io/prometheus/series_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/parallel.h"

namespace gputally::prometheus {

std::size_t SeriesNameHash::operator()(const SeriesName& name) const {
  const std::hash<std::string> hash_of;
  std::size_t hash = hash_of(name.metric);
  for (const Label& label : name.labels) {
    hash = (hash * 31 + hash_of(label.name)) * 31 + hash_of(label.value);
  }
  return hash;
}

Error too_many_series(std::size_t limit) {
  return bad_input(fmt::format("there are more than {} series", limit),
                   "Take one cluster at a time with --selector, or a shorter period.")
      .error();
}

Result<Samples*> SeriesTable::columns_of(SeriesName name) {
  if (rules_.wanted && !rules_.wanted(name.metric)) return nullptr;
  if (!rules_.filter.passes(name)) return nullptr;
  const std::scoped_lock lock(mutex_);
  Samples& columns = columns_[std::move(name)];
  if (columns_.size() > rules_.max_series) {
    return std::unexpected(too_many_series(rules_.max_series));
  }
  return &columns;
}

Result<void> SeriesTable::note_timing(bool has_timestamp) {
  (has_timestamp ? any_timed_ : any_untimed_) = true;
  if (!any_timed_ || !any_untimed_) return {};
  return bad_input(has_timestamp ? "this sample has a timestamp, but earlier ones have none"
                                 : "this sample has no timestamp, but earlier ones have",
                   "Give either a history, with a timestamp on every sample, or one scrape with "
                   "none.");
}

Interval SeriesTable::extent() const {
  Interval extent{kDistantFuture, kDistantPast};
  for (const auto& [name, samples] : columns_) {
    for (const Instant time : samples.times) {
      extent = {std::min(extent.start, time), std::max(extent.end, time)};
    }
  }
  return extent;
}

std::vector<SeriesRef> SeriesTable::take_series() {
  std::vector<decltype(columns_)::node_type> entries;
  while (!columns_.empty()) {
    auto entry = columns_.extract(columns_.begin());
    if (!entry.mapped().times.empty()) entries.push_back(std::move(entry));
  }
  std::vector<SeriesRef> series(entries.size());
  parallel_for(entries.size(), [&](std::size_t index) {
    series[index] =
        make_series(std::move(entries[index].key()), std::move(entries[index].mapped()));
  });
  std::ranges::sort(series, {}, &Series::name);
  return series;
}

}  // namespace gputally::prometheus
