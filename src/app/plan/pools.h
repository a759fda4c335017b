#pragma once

#include <map>
#include <string>
#include <vector>

#include "app/plan/planned.h"
#include "app/queries/usage_source.h"
#include "base/core/calendar.h"
#include "optimise/planning/planning.h"

// The cards that a plan may use.
namespace gputally::plan {

using Pools = std::vector<planning::Pool>;

// From "8", "H100=8", "8:H100" or "8xH100".
Result<planning::Pool> parse_pool(std::string_view text);
// One number, or one for each model. Errors name --gpus.
Result<Pools> parse_pools(const std::vector<std::string>& texts);

// The time over which a pattern of free cards is laid: that of the jobs, and room to delay them.
Interval horizon_of(const std::vector<planning::Job>& jobs);

// From a table of how many cards are free when. Rows with times of day hold for every day, or for
// their weekday. A pool has the size that `sizes` gives it, or else that of its largest row.
Result<Pools> read_capacity_table(const std::string& path, const Pools& sizes, Interval horizon,
                                  const Calendar& calendar, Instant now);

struct HistoryRequest {
  Interval window;
  Interval horizon;
  Calendar calendar;
  // Names or globs of namespaces. Cards are kept for the first, or for all if it is empty, and
  // never for the second.
  std::vector<std::string> keep_for;
  std::vector<std::string> batch;
};

// A pool without a size or model, from the cards that others held in some hours. In each other hour
// they take the most that they held in the same hour of the week; where that was not seen, of the
// day; and else in any hour.
planning::Pool pool_beside(const std::map<Instant, int>& held, Interval horizon,
                           const Calendar& calendar);

// One such pool for each model.
Result<Pools> pools_from_history(const queries::UsageSource& source, const HistoryRequest& request,
                                 const queries::Listeners& listeners);

// Gives a question those pools that its jobs can use, in the sizes that its own pools have.
Result<void> use_history(Planned& planned, const queries::UsageSource& source,
                         const HistoryRequest& request, const queries::Listeners& listeners);

// Gives pools other sizes, while others go on taking what they do.
Result<Pools> resized(Pools pools, const Pools& sizes);

}  // namespace gputally::plan
