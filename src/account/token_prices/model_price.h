#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "account/billing/cost.h"
#include "account/records/tokens.h"
#include "base/core/time.h"

// What a call to a model costs. A token can cost less than Money's unit, so amounts are Fine.
namespace gputally::token_prices {

using billing::Fine;

// The price of one token of some kind.
struct Rate {
  struct Tier {
    std::int64_t above = 0;
    Fine price = 0;
  };

  Fine base = 0;
  std::vector<Tier> tiers;  // The highest that the call's input exceeds applies to all its tokens.

  [[nodiscard]] Fine at(std::int64_t input_tokens) const;
};

struct Rates {
  Rate input;
  Rate output;
  std::optional<Rate> cache_read;   // Otherwise as input,
  std::optional<Rate> cache_write;  // as is this.
  std::optional<Rate> reasoning;    // Otherwise as output.
  Fine per_call = 0;

  // When they are in force: from a date, and between two times of the day in UTC.
  Instant from = kDistantPast;
  Duration daily_start{};
  Duration daily_end = kDay;
};

struct ModelPrice {
  std::string source;        // The entry and its file, for the reader of a report.
  std::vector<Rates> rates;  // At least one. The last that is in force applies, or else the first.

  [[nodiscard]] Fine cost_of(const records::Tokens& tokens, Instant time) const;
};

}  // namespace gputally::token_prices
