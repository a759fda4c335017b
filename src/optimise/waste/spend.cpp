#include "optimise/waste/spend.h"

namespace gputally::waste {

void Spend::add(const records::Record& record, records::Basis basis, const billing::Quote& quote,
                Interval during) {
  const Interval part = record.interval.clipped(during);
  if (part.empty()) return;
  const auto in_proportion = [&](std::int64_t amount) {
    return records::TotalGpuTime{amount} * part.length().count() / record.interval.length().count();
  };
  const records::Amounts& amounts = record.amounts[basis];
  Spend more{.time = in_proportion(amounts.time)};
  const Result<billing::Fine> for_time = billing::cost_of(more.time, quote.time);
  const Result<billing::Fine> for_energy =
      billing::cost_of(in_proportion(amounts.millijoules), quote.energy);
  more.unpriced = quote.price == nullptr || !for_time || !for_energy;
  more.cost = for_time.value_or(0) + for_energy.value_or(0);
  add(more);
}

void Spend::add(const Spend& other) {
  const Result<billing::Fine> sum = billing::sum_of(cost, other.cost);
  time += other.time;
  cost = sum.value_or(0);
  unpriced = unpriced || other.unpriced || !sum;
}

std::optional<Money> Spend::rounded(const Currency& currency) const {
  if (unpriced) return std::nullopt;
  return billing::rounded(cost, currency);
}

}  // namespace gputally::waste
