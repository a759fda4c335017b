#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "account/outcomes/cost.h"
#include "account/records/tokens.h"

namespace gputally::outcomes {

// One try at an outcome: a trace, or a result of batch work.
struct Attempt {
  Cost cost;
  Fine failed_calls = 0;  // The part of the cost that went on steps which ended in an error.
  records::Tokens tokens;
  std::optional<bool> verified;
  bool errored = false;
};

// What a set of outcomes came to.
struct Tally {
  std::int64_t attempts = 0;
  std::int64_t outcomes = 0;
  std::int64_t verified = 0;
  std::int64_t failed = 0;  // The others have no verdict yet.
  records::Tokens tokens;
  Cost cost;
  // Parts of the known cost, which do not overlap.
  Fine failures = 0;  // All attempts at outcomes that failed.
  Fine retries = 0;   // Of other outcomes: all attempts but one, and the failed calls in that one.
  Fine awaiting = 0;  // That one attempt, where it has no verdict.
  // Sums over outcomes, for the interval.
  double sum = 0;
  double sum_of_squares = 0;
  double sum_if_verified = 0;

  // Adds one outcome from its attempts in order of time. Returns the attempt that was not lost,
  // which is the first to be verified or else the last, or null if the outcome failed.
  const Attempt* add(std::span<const Attempt* const> tries);

  [[nodiscard]] std::int64_t pending() const { return outcomes - verified - failed; }
  // Unknown while nothing has been verified or has failed.
  [[nodiscard]] std::optional<double> success_rate() const;
  // Unknown without a verified outcome, or with an unpriced part.
  [[nodiscard]] std::optional<Fine> cost_per_verified() const;
};

// Below this many verified outcomes a ratio should not be read without its interval.
inline constexpr std::int64_t kSmallSample = 30;

struct Range {
  double low = 0;
  std::optional<double> high;  // Absent where there is no bound.
};

// Both hold the value that many more such outcomes would give, 95 times in 100.
std::optional<Range> success_rate_interval(const Tally& tally);
std::optional<Range> cost_per_verified_interval(const Tally& tally);

}  // namespace gputally::outcomes
