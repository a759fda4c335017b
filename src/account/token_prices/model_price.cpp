#include "account/token_prices/model_price.h"

#include <algorithm>

namespace gputally::token_prices {
namespace {

bool in_force(const Rates& rates, Instant time) {
  if (time < rates.from) return false;
  const Duration of_day = time - floor_to(time, kDay);
  const bool started = of_day >= rates.daily_start;
  const bool ended = of_day >= rates.daily_end;
  const bool passes_midnight = rates.daily_end < rates.daily_start;
  return passes_midnight ? started || !ended : started && !ended;
}

const Rate& either(const std::optional<Rate>& own, const Rate& otherwise) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary.
  return own ? *own : otherwise;
}

}  // namespace

Fine Rate::at(std::int64_t input_tokens) const {
  Tier chosen{-1, base};
  for (const Tier& tier : tiers) {
    if (input_tokens > tier.above && tier.above > chosen.above) chosen = tier;
  }
  return chosen.price;
}

Fine ModelPrice::cost_of(const records::Tokens& tokens, Instant time) const {
  const auto latest = std::find_if(rates.rbegin(), rates.rend(),
                                   [&](const Rates& some) { return in_force(some, time); });
  const Rates& now = latest == rates.rend() ? rates.front() : *latest;
  const std::int64_t input = tokens.input();
  const std::int64_t reasoning = std::min(tokens.reasoning, tokens.output);
  return now.per_call + (tokens.fresh_input * now.input.at(input)) +
         (tokens.cache_read * either(now.cache_read, now.input).at(input)) +
         (tokens.cache_write * either(now.cache_write, now.input).at(input)) +
         ((tokens.output - reasoning) * now.output.at(input)) +
         (reasoning * either(now.reasoning, now.output).at(input));
}

}  // namespace gputally::token_prices
