#pragma once

#include <span>
#include <vector>

#include "account/telemetry/timeline.h"
#include "base/core/error.h"
#include "io/prometheus/series.h"

// How long a sample speaks for its series.
namespace gputally::telemetry {

// No rule looks further than this, so a slice of time read with this margin is billed exactly as it
// would be within any longer window.
inline constexpr Duration kHorizon = 2 * kHour;

// Stands for a value that is not known. Unlike NaN it equals itself, and no reading is negative.
inline constexpr double kUnknown = -1;

// Reads the samples in `range`, and turns a damaged series into an error that names it.
Result<void> read_samples(const prometheus::Series& series, Interval range,
                          prometheus::Samples& out);

// The median of up to five intervals on either side of sample `index`, within the horizon.
Duration usual_interval(std::span<const Instant> times, std::size_t index);

// Each sample stands until the next of `scrapes`, which holds at least the series' own times. Where
// that is too far away, or never comes, it stands for one usual interval.
Timeline<double> standing(const prometheus::Samples& samples, std::span<const Instant> scrapes);

// Adds rising `times` to the rising `scrapes`.
void add_scrapes(std::vector<Instant>& scrapes, std::span<const Instant> times);

}  // namespace gputally::telemetry
