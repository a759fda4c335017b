#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "base/core/error.h"
#include "optimise/packing/deadline.h"
#include "optimise/packing/part.h"
#include "optimise/packing/pricing.h"

namespace gputally::packing {

struct ClpLibrary;

// The linear program "how many cards of each pattern", with patterns generated as it needs them.
class PatternLp {
 public:
  // `stock` must outlive it.
  static Result<PatternLp> create(const Stock& stock, const std::vector<Pattern>& first_patterns);

  // Covers `counts` with fractions of cards. It seeks new patterns for `time_share` of the time
  // that is left, or until `enough` cards do.
  //
  // Returns a number of cards that no packing of `counts` can beat. That is worked out in integers,
  // so it holds whatever the solver's rounding and whenever it stops.
  std::int64_t solve(const Counts& counts, std::int64_t enough, const Deadline& deadline,
                     double time_share);

  [[nodiscard]] const std::vector<Pattern>& patterns() const { return patterns_; }
  // How many cards of each pattern the last solution has. Empty if the solver did not finish.
  [[nodiscard]] const std::vector<double>& amounts() const { return amounts_; }

 private:
  PatternLp(const ClpLibrary& clp, const Stock& stock);

  bool add(const std::vector<Pattern>& patterns);
  void demand(const Counts& counts);
  bool run_simplex(const Deadline& deadline);
  [[nodiscard]] Counts values() const;

  const ClpLibrary* clp_;
  const Stock* stock_;
  std::shared_ptr<void> model_;
  std::vector<Pattern> patterns_;
  std::set<Pattern> known_;
  std::vector<double> amounts_;
};

}  // namespace gputally::packing
