#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optimise/loadtest/objective.h"

namespace gputally::loadtest {

// What became of one request.
struct Outcome {
  enum class Kind : std::uint8_t {
    completed,
    failed,
    refused,      // Failed in a way that no lower rate cures, such as an unknown model.
    unreachable,  // Failed without any reply.
    unfinished,
  };

  Kind kind = Kind::unfinished;
  std::string cause;

  double scheduled = 0;  // From the start of the measured part; the lead-in is before it.
  double lag = 0;
  bool held_back = false;
  bool resent = false;
  bool repeated = false;

  // All but `itl`, which has `gaps`. The latency of an unfinished request is how long it has been.
  ByTiming<std::optional<double>> timings;
  std::vector<double> gaps;
  std::optional<bool> good;  // Unknown if there was nothing to check.

  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
  bool tokens_estimated = false;
  std::optional<std::int64_t> cached_tokens;
  std::optional<std::int64_t> asked_tokens;
};

}  // namespace gputally::loadtest
