#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/money.h"

namespace gputally::config {

// Each is for a million tokens. A cache rate that is left out is the input rate.
struct TokenRates {
  Money input;
  Money output;
  std::optional<Money> cache_read;
  std::optional<Money> cache_write;
};

struct TokenTier {
  std::int64_t above = 0;  // It applies to a whole call whose input, cache included, exceeds this.
  TokenRates rates;
};

// What calls to one model cost: rates, or a share of the workload that serves it.
struct TokenPrice {
  std::string place;
  std::string model;     // May be a glob.
  std::string provider;  // Empty for any.
  std::optional<TokenRates> rates;
  std::vector<TokenTier> tiers;  // By rising threshold.
  std::string served_by;         // NAMESPACE/NAME of a workload, for a self-hosted model.
};

}  // namespace gputally::config
