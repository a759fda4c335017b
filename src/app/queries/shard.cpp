#include "app/queries/shard.h"

#include <fmt/core.h>

#include <charconv>

namespace gputally::queries {
namespace {

// Negative unless the whole text is a count.
int count_in(const std::string& text) {
  int count = -1;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, count).ptr == end ? count : -1;
}

}  // namespace

Result<Shard> Shard::parse(std::string_view text) {
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    const Shard shard{count_in(std::string(text.substr(0, slash))),
                      count_in(std::string(text.substr(slash + 1)))};
    if (shard.index >= 0 && shard.index < shard.count) return shard;
  }
  return bad_input(fmt::format("\"{}\" is not one of several shards", text),
                   "Write I/N, with I counted from 0: four shards are 0/4, 1/4, 2/4 and 3/4.");
}

Intervals Shard::part_of(const Intervals& ranges) const {
  std::vector<Interval> own;
  for (const Interval& range : ranges) {
    for (Instant day = floor_to(range.start, kDay); day < range.end; day += kDay) {
      const bool is_own = day == floor_to(day, count * kDay) + index * kDay;
      if (is_own) own.push_back(range.clipped({day, day + kDay}));
    }
  }
  return united(std::move(own));
}

}  // namespace gputally::queries
