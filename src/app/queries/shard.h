#pragma once

#include <string_view>

#include "base/core/error.h"
#include "base/core/time.h"

namespace gputally::queries {

// One of several collectors that divide a backfill. The days of UTC since 1970 are dealt out in
// turn, so shards agree on who owns an hour whenever each starts and whatever window it is given.
struct Shard {
  int index = 0;  // From 0.
  int count = 1;

  // As in "0/4".
  static Result<Shard> parse(std::string_view text);

  [[nodiscard]] Intervals part_of(const Intervals& ranges) const;
};

}  // namespace gputally::queries
