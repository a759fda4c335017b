#include "account/outcomes/tally.h"

#include <algorithm>
#include <cmath>

namespace gputally::outcomes {
namespace {

constexpr double kZ = 1.959964;

// Student's two-sided 95% point: tabled for the first few, and then by its series in 1/degrees.
double student_t(std::int64_t degrees) {
  constexpr double kFirst[] = {12.706, 4.303, 3.182, 2.776, 2.571};
  if (degrees <= std::ssize(kFirst)) return kFirst[degrees - 1];
  const auto n = static_cast<double>(degrees);
  return kZ + (2.372 / n) + (2.822 / (n * n)) + (2.556 / (n * n * n));
}

// How uncertain the logarithm of the mean cost is, and how cost goes with success.
struct Spread {
  double margin = 0;
  double correlation = 0;
};

Spread spread_of(const Tally& tally) {
  if (tally.outcomes < 2) return {};
  const auto n = static_cast<double>(tally.outcomes);
  const double mean = tally.sum / n;
  const double rate = static_cast<double>(tally.verified) / n;
  const double variance = std::max(0.0, (tally.sum_of_squares / n) - (mean * mean));
  const double covariance = (tally.sum_if_verified / n) - (mean * rate);
  const double scale = std::sqrt(variance * rate * (1 - rate));
  // Idle and unjoined cost raise the mean and do not vary.
  const double whole_mean = approximate(tally.cost.known()) / n;
  return {student_t(tally.outcomes - 1) * std::sqrt(variance / (n - 1)) / whole_mean,
          scale > 0 ? std::clamp(covariance / scale, -1.0, 1.0) : 0};
}

}  // namespace

const Attempt* Tally::add(std::span<const Attempt* const> tries) {
  Fine spent = 0;
  for (const Attempt* attempt : tries) {
    tokens += attempt->tokens;
    cost += attempt->cost;
    spent += attempt->cost.known();
  }
  attempts += std::ssize(tries);
  ++outcomes;
  const double amount = approximate(spent);
  sum += amount;
  sum_of_squares += amount * amount;

  const auto passed = std::ranges::find(tries, std::optional(true), &Attempt::verified);
  const Attempt* kept = passed != tries.end() ? *passed : tries.back();
  const Fine useful = kept->cost.known() - kept->failed_calls;
  if (passed != tries.end()) {
    ++verified;
    sum_if_verified += amount;
  } else if (kept->verified.has_value() || kept->errored) {
    ++failed;
    failures += spent;
    return nullptr;
  } else {
    awaiting += useful;
  }
  retries += spent - useful;
  return kept;
}

std::optional<double> Tally::success_rate() const {
  if (verified + failed == 0) return std::nullopt;
  return static_cast<double>(verified) / static_cast<double>(outcomes);
}

std::optional<Fine> Tally::cost_per_verified() const {
  if (verified == 0 || cost.unpriced) return std::nullopt;
  return cost.known() / verified;
}

// Wilson's score interval, which stays sound at 0 of n and n of n.
std::optional<Range> success_rate_interval(const Tally& tally) {
  const std::optional<double> rate = tally.success_rate();
  if (!rate) return std::nullopt;
  const auto n = static_cast<double>(tally.outcomes);
  const double pull = kZ * kZ / n;
  const double middle = (*rate + (pull / 2)) / (1 + pull);
  const double margin = kZ * std::sqrt((*rate * (1 - *rate) + (pull / 4)) / n) / (1 + pull);
  return Range{std::max(0.0, middle - margin), std::min(1.0, middle + margin)};
}

// The ratio is the mean cost over the success rate. Their margins are combined as logarithms, each
// side on its own, since the rate's interval is lopsided.
std::optional<Range> cost_per_verified_interval(const Tally& tally) {
  const std::optional<Range> rates = success_rate_interval(tally);
  if (!rates || tally.cost.unpriced || tally.cost.known() <= 0) return std::nullopt;
  const double mean = approximate(tally.cost.known()) / static_cast<double>(tally.outcomes);
  const Spread spread = spread_of(tally);
  if (tally.verified == 0) return Range{mean / *rates->high / std::exp(spread.margin)};

  const double rate = *tally.success_rate();
  const auto factor = [&](double rate_margin) {
    const double square = (rate_margin * rate_margin) + (spread.margin * spread.margin) -
                          (2 * spread.correlation * rate_margin * spread.margin);
    return std::exp(std::sqrt(std::max(0.0, square)));
  };
  return Range{mean / rate / factor(std::log(*rates->high / rate)),
               mean / rate * factor(std::log(rate / rates->low))};
}

}  // namespace gputally::outcomes
