#include "app/outcome_report/amounts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/render/numbers.h"

namespace gputally::outcome_report {

using outcomes::approximate;
using outcomes::kFinePerUnit;

namespace {

// An amount on its own has no smaller neighbours to leave room for.
int places_alone(Fine amount) {
  return amount >= kFinePerUnit ? 2 : places_for(approximate(amount));
}

}  // namespace

std::string decimal(Fine amount) {
  constexpr std::size_t kLeastPlaces = 6;
  if (amount < 0) return "-" + decimal(-amount);
  std::string places = fmt::format("{:018}", amount % kFinePerUnit);
  places.resize(std::max(places.find_last_not_of('0') + 1, kLeastPlaces));
  return fmt::format("{}.{}", amount / kFinePerUnit, places);
}

std::string quotient_decimal(Fine amount) {
  constexpr Fine kLastPlace = 1'000'000;
  return decimal((amount + (kLastPlace / 2)) / kLastPlace * kLastPlace);
}

int places_for(double largest) {
  const double size = std::abs(largest);
  if (size >= 10 || size == 0) return 2;
  return size >= 0.01 ? 4 : 6;
}

std::string shown(Fine amount, int places) {
  return render::number(approximate(amount), places);
}

std::string shown(Fine amount) {
  return shown(amount, places_alone(amount));
}

std::string shown(const outcomes::Cost& cost, int places) {
  if (!cost.unpriced) return shown(cost.known(), places);
  return cost.known() == 0 ? "unpriced" : "≥" + shown(cost.known(), places);
}

std::string shown(const outcomes::Cost& cost) {
  return shown(cost, places_alone(cost.known()));
}

std::optional<Fine> per_million(const outcomes::Cost& cost, const records::Tokens& tokens) {
  const std::int64_t count = tokens.input() + tokens.output;
  if (count == 0 || cost.unpriced) return std::nullopt;
  const Result<Fine> rate = billing::cost_of(1'000'000, {std::max<Fine>(cost.known(), 0), count});
  return rate ? std::optional(*rate) : std::nullopt;
}

}  // namespace gputally::outcome_report
