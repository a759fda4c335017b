#include "app/outcome_report/words.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/outcome_report/amounts.h"
#include "base/render/numbers.h"

namespace gputally::outcome_report {
namespace {

using outcomes::approximate;
using outcomes::Report;
using outcomes::Tally;
using outcomes::Variant;
using queries::Fact;

Fact ratio_fact(const Report& report) {
  const Tally& total = report.total;
  Fact fact{.name = "Per verified outcome", .value = "unknown"};
  if (total.verified == 0) {
    fact.meaning = "as nothing is verified";
    if (total.failed == 0) fact.detail = "give verdicts with --outcomes";
    return fact;
  }
  const Fine ratio = total.cost.known() / total.verified;
  const int places = places_for(approximate(ratio));
  if (total.cost.unpriced) {
    fact.meaning = "as a part of the cost is unpriced";
    if (ratio > 0) fact.detail = fmt::format("at least {}", shown(ratio));
    return fact;
  }
  fact = {fact.name, shown(ratio), report.scope.currency.code, "of all cost"};
  if (total.cost != report.attributed.cost) {
    fact.detail = fmt::format("{} without idle and unjoined cost",
                              shown(report.attributed.cost.known() / total.verified));
  }
  if (total.verified < outcomes::kSmallSample && ratio > 0) {
    fact.detail += fmt::format("{}small sample, 95% interval {}", fact.detail.empty() ? "" : "; ",
                               interval_words(total, places));
  }
  return fact;
}

Fact cost_fact(const Report& report) {
  const Tally& total = report.total;
  const bool none_priced = total.cost.unpriced && total.cost.known() == 0;
  return {"Cost", shown(total.cost), none_priced ? "" : report.scope.currency.code,
          "for " + render::counted(total.attempts, "attempt"),
          fmt::format("{} in, {} out", render::counted(total.tokens.input(), "token"),
                      render::number(static_cast<double>(total.tokens.output), 0))};
}

Fact success_fact(const Tally& total) {
  const std::string outcomes = render::counted(total.outcomes, "outcome");
  if (!total.success_rate())
    return {"Success", "unknown", "", "as nothing has a verdict", outcomes};
  const auto count = [](std::int64_t n) { return render::number(static_cast<double>(n), 0); };
  return {"Success", render::percent(total.success_rate()), "", "of " + outcomes,
          fmt::format("{} verified, {} failed, {} without a verdict", count(total.verified),
                      count(total.failed), count(total.pending()))};
}

Fact lost_fact(const Report& report) {
  const Tally& total = report.total;
  const outcomes::Cost lost{.tokens = total.failures + total.retries,
                            .unpriced = report.attributed.cost.unpriced};
  Fact fact{"Lost", shown(lost), report.scope.currency.code, "to failures and retries"};
  if (lost.known() != 0) {
    fact.detail =
        fmt::format("failures {}, retries {}", shown(total.failures), shown(total.retries));
  } else if (lost.unpriced || !total.success_rate()) {
    fact = {fact.name, "unknown", "", fact.meaning};
  }
  return fact;
}

double per_attempt(const Variant& variant) {
  return approximate(variant.tally.cost.known()) / static_cast<double>(variant.tally.attempts);
}

std::string verdict_on(const Variant& best, const Variant& next) {
  const auto ours = best.tally.cost_per_verified();
  const auto theirs = next.tally.cost_per_verified();
  if (!ours)
    return fmt::format("{}: no model has both a price and a verified outcome.", best.workflow);
  if (!theirs) {
    return fmt::format("{}: only {} has both a price and a verified outcome.", best.workflow,
                       best.model);
  }
  if (*ours == *theirs) {
    return fmt::format("{}: {} and {} cost the same.", best.workflow, best.model, next.model);
  }
  std::string text =
      fmt::format("{}: {} costs {} less per verified outcome than {}", best.workflow, best.model,
                  render::percent(1 - (approximate(*ours) / approximate(*theirs))), next.model);
  if (per_attempt(next) < per_attempt(best)) {
    text += fmt::format(", whose attempts are {} cheaper",
                        render::percent(1 - (per_attempt(next) / per_attempt(best))));
  }
  const auto low = outcomes::cost_per_verified_interval(best.tally);
  const auto high = outcomes::cost_per_verified_interval(next.tally);
  const bool apart = low && high && low->high < high->low;
  return text + (apart ? "." : ". Their intervals overlap, so this may be chance.");
}

}  // namespace

std::vector<Fact> facts_of(const Report& report) {
  return {ratio_fact(report), cost_fact(report), success_fact(report.total), lost_fact(report)};
}

std::string interval_words(const Tally& tally, int places) {
  const std::optional<outcomes::Range> range = outcomes::cost_per_verified_interval(tally);
  if (!range) return std::string(render::kUnknown);
  if (!range->high) return "over " + render::number(range->low, places);
  return render::number(range->low, places) + " to " + render::number(range->high, places);
}

std::vector<std::string> comparison_words(const Report& report) {
  std::vector<std::string> verdicts;
  const std::vector<Variant>& variants = report.variants;
  for (std::size_t i = 0; i + 1 < variants.size(); ++i) {
    const bool is_best = i == 0 || variants[i - 1].workflow != variants[i].workflow;
    if (is_best && variants[i + 1].workflow == variants[i].workflow) {
      verdicts.push_back(verdict_on(variants[i], variants[i + 1]));
    }
  }
  if (verdicts.empty()) {
    verdicts.emplace_back(
        "No workflow ran on more than one model. --by model compares across them.");
  }
  return verdicts;
}

}  // namespace gputally::outcome_report
