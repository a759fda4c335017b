#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "account/billing/tariff.h"
#include "account/outcomes/charges.h"
#include "account/records/usage.h"

// Every attempt with its cost and its rows, grouped by outcome.
namespace gputally::outcomes {

inline constexpr std::string_view kNoModel = "(no model)";

// Numbers the names of rows. Names that hold an id would make a row of each trace, so those past a
// limit share one row.
class Labels {
 public:
  static constexpr std::size_t kMost = 5000;
  static constexpr std::string_view kOthers = "(others)";

  std::uint32_t number_of(std::string_view name);
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  std::map<std::string, std::uint32_t, std::less<>> numbers_;
  std::vector<std::string> names_;
};

enum class Dimension : std::uint8_t { workflow, model, team, day };
template <class T>
using PerDimension = records::EnumArray<Dimension, T, 4>;

struct Attempts {
  std::vector<Attempt> all;  // One for each trace, then one for each batch result.
  std::vector<PerDimension<std::uint32_t>> rows;  // For each attempt, numbers in `labels`.
  PerDimension<Labels> labels;
  // Indexes into `all`, outcome by outcome and each by time, and where each outcome ends.
  std::vector<std::uint32_t> by_outcome;
  std::vector<std::uint32_t> outcome_ends;

  [[nodiscard]] const std::string& label(std::size_t attempt, Dimension dimension) const {
    return labels[dimension].names()[rows[attempt][dimension]];
  }
};

Attempts list_attempts(const traces::Activity& activity, const Charges& charges,
                       const billing::Tariff& tariff, const Infrastructure& infrastructure);

struct Tallies {
  std::vector<Tally> rows;
  std::vector<bool> lost;  // For each attempt: whether its row counts it as a failure or a retry.
};

// `row_of` has a number for each attempt. A row sees only its own attempts at an outcome.
Tallies tally_rows(const Attempts& attempts, std::span<const std::uint32_t> row_of);

}  // namespace gputally::outcomes
