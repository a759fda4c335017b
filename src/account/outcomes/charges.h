#pragma once

#include <vector>

#include "account/outcomes/payers.h"
#include "account/outcomes/report.h"
#include "account/outcomes/sharing.h"

namespace gputally::outcomes {

// What each step, trace and batch result of an activity cost, and what none of them did.
struct Charges {
  std::vector<Home> homes;  // For each origin.
  Payers payers;
  std::vector<Cost> steps;
  std::vector<Cost> traces;  // Empty where there are no workloads, which spares much memory.
  std::vector<Cost> batch_results;
  std::vector<Home> batch_homes;

  std::vector<Remainder> idle;
  std::vector<Remainder> unjoined;
  std::int64_t traces_without_workload = 0;
  std::vector<std::string> warnings;

  // Of the workloads that ran a trace, beside the cost of its steps.
  [[nodiscard]] Cost running_cost(std::size_t trace) const {
    return traces.empty() ? Cost{} : traces[trace];
  }
};

Charges charge(const traces::Activity& activity, const token_prices::PriceBook& book,
               const Infrastructure& infrastructure, const Request& request);

// Whether the call's size, and so its cost at any price, is unknown. Libraries often state none for
// embeddings, which cost too little to leave a whole report without a figure.
inline bool lacks_counts(const traces::Step& step) {
  return step.kind == traces::StepKind::model && step.usage_unknown && !step.failed;
}

// The moment whose prices apply. A call that has no time lies at the Unix epoch.
inline Instant priced_at(const traces::Step& step, const Request& request) {
  return step.interval.start == Instant{} ? request.today : step.interval.start;
}

}  // namespace gputally::outcomes
