#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "account/outcomes/infrastructure.h"
#include "account/token_prices/price_book.h"
#include "account/traces/activity.h"

// Who or what a call is paid to, and where the programs that wrote spans ran.
namespace gputally::outcomes {

// A workload, and what OpenCost gives for its namespace as a whole. Either may be null.
struct Home {
  const Workload* workload = nullptr;
  const Workload* name_space = nullptr;
};

Home home_of(const traces::Origin& origin, const traces::Activity& activity,
             const Infrastructure& infrastructure);
// From a name as Infrastructure::find_written takes it.
Home home_of(std::string_view written, const Infrastructure& infrastructure);

// With neither a price nor `served_by`, the model is unpriced.
struct Payer {
  traces::Name provider = 0;
  traces::Name model = 0;
  const token_prices::ModelPrice* price = nullptr;
  bool listed = false;  // The price is from a public file.
  std::string served_by;
  Home server;
  std::string source;
};

struct Payers {
  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

  std::vector<Payer> all;
  std::vector<std::uint32_t> of_step;  // An index into `all`, or kNone for a step without a model.
};

// `homes` has one for each of the activity's origins.
Payers find_payers(const traces::Activity& activity, const std::vector<Home>& homes,
                   const token_prices::PriceBook& book, const Infrastructure& infrastructure);

inline bool calls_model(const traces::Step& step) {
  return step.kind == traces::StepKind::model || step.kind == traces::StepKind::embedding;
}

}  // namespace gputally::outcomes
