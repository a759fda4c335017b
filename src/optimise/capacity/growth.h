#pragma once

#include <optional>
#include <span>

#include "optimise/capacity/memo.h"

namespace gputally::capacity {

// The trend in the mean demand of consecutive days. Days are compared only with the same weekday,
// so it takes two weeks; a day that was not observed is absent.
Growth measure_growth(std::span<const std::optional<double>> days);

}  // namespace gputally::capacity
