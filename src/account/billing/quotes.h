#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "account/billing/cost.h"
#include "account/billing/tariff.h"
#include "account/records/usage.h"

namespace gputally::billing {

// What one card costs at some time.
struct Quote {
  const Price* price = nullptr;  // Null for a card that no price covers.
  Rate time;                     // For records::GpuTime.
  Rate energy;                   // For millijoules.
  std::string unpriced_model;    // Only without a price.
  std::string reason;            // Where the price was set, and how the rate follows from it.
};

// Finds the price of a card. Equal terms give the same Quote, which lives as long as this does.
class Quotes {
 public:
  explicit Quotes(const Tariff& tariff) : tariff_(&tariff) {}

  const Quote& at(Instant time, const records::Node& node, std::string_view model);

 private:
  const std::vector<const Price*>& prices_for(std::string_view model);
  const Quote& quote(const Price& price, Instant time, int cards);
  const Quote& unpriced(std::string_view model);

  const Tariff* tariff_;
  std::map<std::string, std::vector<const Price*>, std::less<>> prices_by_model_;
  std::map<std::tuple<const Price*, Instant, int>, const Quote*> known_;
  std::map<std::tuple<const Price*, Rate, std::string>, Quote> quotes_;
};

// The times at which some card's quote can change: all that lie in `window`, and perhaps more.
std::vector<records::Boundary> price_boundaries(const Tariff& tariff, Interval window);
bool needs_energy(const Tariff& tariff, Interval window);

}  // namespace gputally::billing
