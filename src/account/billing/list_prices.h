#pragma once

#include <string_view>
#include <vector>

#include "base/config/config.h"

namespace gputally::billing {

// Public on-demand prices in USD per GPU-hour, for a first look.
std::vector<config::Price> list_prices();

inline constexpr std::string_view kListPriceNote =
    "List prices: AWS on-demand in us-east-1 on 2026-07-20, per GPU of the cheapest instance type "
    "that has the model. What you pay will differ.";

}  // namespace gputally::billing
