#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/core/money.h"
#include "optimise/loadtest/judge.h"

namespace gputally::loadtest {

// What the tested server costs to run.
struct Pricing {
  std::optional<Money> per_gpu_hour;
  double gpus = 1;
  Currency currency;
};

// A run, judged. The figures are the best stage's.
struct Report {
  Run run;
  Objectives objectives;
  Pricing pricing;
  Conclusion conclusion;
  // Each puts the whole cost on the tokens that it names.
  std::optional<Money> per_million_tokens;
  std::optional<Money> per_million_output_tokens;
  std::vector<std::string> warnings;

  // Null if no stage passed.
  [[nodiscard]] const Stage* best() const;
  // The best stage, or else the one with the most replies.
  [[nodiscard]] const Stage& typical() const;
};

// The run must have a stage.
Report make_report(Run run, Objectives objectives, const Pricing& pricing);

// Reasons to doubt the answer, the gravest first.
std::vector<std::string> warnings_of(const Report& report);

}  // namespace gputally::loadtest
