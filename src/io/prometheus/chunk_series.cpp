#include "io/prometheus/chunk_series.h"

#include <algorithm>

#include "io/prometheus/xor_chunk.h"

namespace gputally::prometheus {
namespace {

void keep_only(Interval range, Samples& samples) {
  auto& [times, values] = samples;
  const auto first = std::ranges::lower_bound(times, range.start) - times.begin();
  const auto last = std::ranges::lower_bound(times, range.end) - times.begin();
  times.resize(last);
  values.resize(last);
  times.erase(times.begin(), times.begin() + first);
  values.erase(values.begin(), values.begin() + first);
}

class ChunkSeries final : public Series {
 public:
  ChunkSeries(SeriesName name, Chunks chunks, Interval range)
      : Series(std::move(name)), chunks_(std::move(chunks)), range_(range) {
    std::ranges::sort(chunks_.entries, {}, &Chunks::Entry::first);
    for (const Chunks::Entry& entry : chunks_.entries) {
      longest_ = std::max(longest_, entry.last - entry.first);
    }
    chunks_.entries.shrink_to_fit();
    chunks_.bytes.shrink_to_fit();
  }

  [[nodiscard]] bool read(Interval range, Samples& out) const override {
    out.times.clear();
    out.values.clear();
    range = range.clipped(range_);
    if (range.empty()) return true;

    const auto& entries = chunks_.entries;
    auto entry =
        std::ranges::lower_bound(entries, range.start - longest_, {}, &Chunks::Entry::first);
    for (; entry != entries.end() && entry->first < range.end; ++entry) {
      if (entry->last >= range.start && !append(*entry, out)) return false;
    }
    make_tidy(out);
    keep_only(range, out);
    return true;
  }

  [[nodiscard]] std::size_t stored_bytes() const override {
    return name().stored_bytes() + chunks_.bytes.size() +
           chunks_.entries.size() * sizeof(Chunks::Entry);
  }

 private:
  bool append(const Chunks::Entry& entry, Samples& out) const {
    const std::size_t before = out.times.size();
    const auto chunk = std::string_view(chunks_.bytes).substr(entry.offset, entry.size);
    if (!decode_xor_chunk(chunk, out)) return false;
    if (out.times.size() == before) return true;
    return out.times[before] >= entry.first && out.times.back() <= entry.last;
  }

  Chunks chunks_;
  Interval range_;
  Duration longest_{};  // No chunk that starts earlier than this before a range reaches into it.
};

}  // namespace

SeriesRef make_chunk_series(SeriesName name, Chunks chunks, Interval range) {
  return std::make_shared<ChunkSeries>(std::move(name), std::move(chunks), range);
}

}  // namespace gputally::prometheus
