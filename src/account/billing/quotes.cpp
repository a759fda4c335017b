#include "account/billing/quotes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/gpu_catalogue.h"

namespace gputally::billing {
namespace {

using Term = config::Amount::Term;
using Unit = config::Amount::Unit;

constexpr std::int64_t kMillijoulesPerKwh = 3'600'000'000;

Rate spread(Fine amount, Duration over, __int128 parts) {
  return {amount, parts * records::kWholeCard * over.count()};
}

// Every whole calendar month takes one instalment. A purchase in mid-month pays for the rest of
// that month, and the last month makes that instalment whole, so that all sum to the price.
Rate write_off_rate(const Price& price, Instant time, int cards, const Calendar& calendar) {
  if (!price.write_off.contains(time)) return {};
  const Fine amount = price.written.amount.money.nanos * kFinePerNano;
  const __int128 parts = __int128{cards} * price.written.amount.months;
  const Interval month = calendar.month_of(time);
  const Interval first = calendar.month_of(price.write_off.start);
  const bool ends_in_mid_month = price.write_off.start != first.start;
  if (month.end < price.write_off.end || !ends_in_mid_month) {
    return spread(amount, month.length(), parts);
  }
  const Duration unpaid = price.write_off.start - first.start;
  // A part of an amount cannot overflow.
  const Fine rest = *cost_of(unpaid.count(), {amount, first.length().count()});
  return spread(rest, price.write_off.end - month.start, parts);
}

Rate time_rate(const Price& price, Instant time, int cards, const Calendar& calendar) {
  const config::Amount& amount = price.written.amount;
  if (amount.term == Term::purchase) return write_off_rate(price, time, cards, calendar);
  const Duration term = amount.term == Term::hour ? kHour : calendar.month_of(time).length();
  return spread(amount.money.nanos * kFinePerNano, term, cards);
}

std::string time_reason(const Price& price, Instant time, int cards, const Tariff& tariff) {
  const config::Amount& amount = price.written.amount;
  std::string text = fmt::format("{} per {}", format_price(amount.money, tariff.currency),
                                 amount.unit == Unit::gpu ? "GPU" : "node");
  const double month_hours = in_hours(tariff.calendar.month_of(time).length());
  if (amount.term == Term::hour) text += "-hour";
  if (amount.term == Term::month) text += fmt::format("-month of {:g} hours", month_hours);
  if (amount.term == Term::purchase) {
    const auto day = [&](Instant instant) { return tariff.calendar.format(instant, "%Y-%m-%d"); };
    if (!price.write_off.contains(time)) {
      return fmt::format("the purchase was written off by {}", day(price.write_off.end));
    }
    text += fmt::format(" written off over {} months from {}, in a month of {:g} hours",
                        amount.months, day(price.write_off.start), month_hours);
  }
  if (amount.unit == Unit::node) text += fmt::format(", divided by the node's {} GPUs", cards);
  return text;
}

std::string energy_reason(const config::Energy& energy, const Currency& currency) {
  std::string text =
      fmt::format(", plus {} per measured kWh", format_price(energy.per_kwh, currency));
  if (energy.pue_nanos != Money::kNanosPerUnit) {
    text += fmt::format(" times a PUE of {:g}", Money{energy.pue_nanos}.approximate());
  }
  return text;
}

// When the price's rate depends on the length of the month.
Interval monthly_time(const Price& price) {
  if (price.written.amount.term == Term::month) return price.dates;
  return price.dates.clipped(price.write_off);
}

}  // namespace

const Quote& Quotes::at(Instant time, const records::Node& node, std::string_view model) {
  for (const Price* price : prices_for(model)) {
    if (!price->dates.contains(time) || !passes(node.labels, price->node_labels)) continue;
    const int cards = price->written.amount.unit == Unit::node ? node.cards : 1;
    // A node's price cannot be divided among an unknown number of cards.
    if (cards < 1) break;
    const Quote*& known = known_[{price, time, cards}];
    if (known == nullptr) known = &quote(*price, time, cards);
    return *known;
  }
  return unpriced(model);
}

const std::vector<const Price*>& Quotes::prices_for(std::string_view model) {
  const auto known = prices_by_model_.find(model);
  if (known != prices_by_model_.end()) return known->second;
  std::vector<const Price*>& prices = prices_by_model_[std::string(model)];
  for (const Price& price : tariff_->prices) {
    const std::string& pattern = price.written.model;
    if (pattern.empty() || model_matches(pattern, model)) prices.push_back(&price);
  }
  return prices;
}

const Quote& Quotes::quote(const Price& price, Instant time, int cards) {
  Quote quote{.price = &price, .time = time_rate(price, time, cards, tariff_->calendar)};
  quote.reason = price.written.place + ": " + time_reason(price, time, cards, *tariff_);
  if (const auto& energy = price.written.energy) {
    quote.energy = {energy->per_kwh.nanos * energy->pue_nanos, kMillijoulesPerKwh};
    quote.reason += energy_reason(*energy, tariff_->currency);
  }
  return quotes_.try_emplace({&price, quote.time, quote.reason}, quote).first->second;
}

const Quote& Quotes::unpriced(std::string_view model) {
  const auto [found, is_new] = quotes_.try_emplace({nullptr, Rate{}, std::string(model)});
  if (is_new) {
    found->second.unpriced_model = model;
    found->second.reason = tariff_->prices.empty() ? "no price is set" : "no price covers the card";
  }
  return found->second;
}

std::vector<records::Boundary> price_boundaries(const Tariff& tariff, Interval window) {
  std::vector<records::Boundary> boundaries;
  for (const Price& price : tariff.prices) {
    const std::string& place = price.written.place;
    boundaries.push_back({price.dates.start, "the start of the price at " + place});
    boundaries.push_back({price.dates.end, "the end of the price at " + place});
    if (!price.write_off.empty() && price.dates.contains(price.write_off.end)) {
      boundaries.push_back({price.write_off.end, "the end of the write-off at " + place});
    }
    const Interval monthly = monthly_time(price).clipped(window);
    if (monthly.empty()) continue;
    for (Instant month = tariff.calendar.month_of(monthly.start).end; month < monthly.end;
         month = tariff.calendar.month_of(month).end) {
      boundaries.push_back({month, "the start of a month for the price at " + place});
    }
  }
  return boundaries;
}

bool needs_energy(const Tariff& tariff, Interval window) {
  return std::ranges::any_of(tariff.prices, [&](const Price& price) {
    return price.written.energy && !price.dates.clipped(window).empty();
  });
}

}  // namespace gputally::billing
