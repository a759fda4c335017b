#include "optimise/loadtest/report.h"

#include <algorithm>
#include <cmath>

namespace gputally::loadtest {
namespace {

std::optional<Money> per_million(const Pricing& pricing, double tokens_per_second) {
  constexpr double kFewestTokens = 1e-6;  // Any fewer, and the price would not fit.
  if (!pricing.per_gpu_hour || tokens_per_second < kFewestTokens) return std::nullopt;
  const double gpu_hours = pricing.gpus * 1e6 / (tokens_per_second * 3600);
  const double nanos = static_cast<double>(pricing.per_gpu_hour->nanos) * gpu_hours;
  return Money{static_cast<__int128>(std::round(nanos))};
}

}  // namespace

const Stage* Report::best() const {
  return conclusion.best ? &run.stages[*conclusion.best] : nullptr;
}

const Stage& Report::typical() const {
  return conclusion.best ? *best() : *std::ranges::max_element(run.stages, {}, &Stage::completed);
}

Report make_report(Run run, Objectives objectives, const Pricing& pricing) {
  Report report{std::move(run), std::move(objectives), pricing};
  report.conclusion = conclude(report.run.stages, report.objectives);
  if (const Stage* best = report.best(); best != nullptr && best->output_tokens) {
    const double output = best->achieved_rate * *best->output_tokens;
    report.per_million_output_tokens = per_million(pricing, output);
    if (best->input_tokens) {
      report.per_million_tokens =
          per_million(pricing, output + best->achieved_rate * *best->input_tokens);
    }
  }
  report.warnings = warnings_of(report);
  return report;
}

}  // namespace gputally::loadtest
