#include "app/queries/figures_words.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

using records::Kind;

Notice incomplete_notice(const billing::Scope& scope) {
  // Rounded down, so that 98.99% does not read as the 99% that it fell short of.
  const double covered = std::floor(scope.covered * 1000 + 1e-6) / 1000;
  std::string text = fmt::format(
      "The source has samples for only {} of this window, so this is not the whole window's bill.",
      render::percent(covered > 0 ? covered : scope.covered, 1));
  if (!scope.uncovered.empty()) {
    const Interval longest = *std::ranges::max_element(scope.uncovered, {}, &Interval::length);
    const auto gaps = static_cast<std::int64_t>(scope.uncovered.size());
    text +=
        gaps == 1 ? " The gap" : fmt::format(" The longest of {}", render::counted(gaps, "gap"));
    text += fmt::format(" is {}, from {} to {}.", format_duration(longest.length()),
                        local_time(longest.start, scope.calendar),
                        local_time(longest.end, scope.calendar));
  }
  return {"Incomplete", text, true};
}

std::string hours_words(std::optional<double> hours, const billing::Bill& bill) {
  return render::number(hours, hour_digits(bill.total.gpu_hours)) + " GPU-hours";
}

Fact cost_fact(const billing::Bill& bill) {
  const Currency& currency = bill.scope.currency;
  const std::string usage = fmt::format("for {} on {}", hours_words(bill.total.gpu_hours, bill),
                                        render::counted(bill.gpus, "GPU"));
  if (bill.total.cost) {
    return {"Cost", render::amount(bill.total.cost, currency.minor_digits), currency.code, usage};
  }
  return {"Cost", "unknown", "", usage,
          bill.has_prices ? "some cards have no price" : "no price is set"};
}

Fact held_fact(const billing::Bill& bill) {
  if (bill.total.gpu_hours <= 0) return {"Held", "unknown", "", "as there is no GPU time"};
  std::string detail = hours_words(bill.held_gpu_hours, bill);
  if (bill.held_cost) detail += ", " + render::amount(bill.held_cost, bill.scope.currency);
  return {"Held", render::percent(bill.held_gpu_hours / bill.total.gpu_hours), "",
          "of GPU time was held by pods", detail};
}

Fact busy_fact(const billing::Bill& bill) {
  const std::optional<double> share = busy_share(bill.total);
  if (!share) return {"Busy", "unknown", "", "as no activity was measured"};
  return {"Busy", render::percent(share), "", "of measured GPU time had work running",
          hours_words(bill.total.busy_gpu_hours, bill)};
}

}  // namespace

std::vector<Notice> notices_of(const billing::Scope& scope, const ViewOptions& options) {
  std::vector<Notice> notices;
  if (!scope.complete()) notices.push_back(incomplete_notice(scope));
  if (options.simulated) {
    notices.push_back({"Simulated", "These figures come from a made-up fleet, not real cards."});
  }
  if (scope.snapshot) {
    notices.push_back(
        {"Snapshot", "The input is a single moment, billed as one hour at that rate."});
  }
  return notices;
}

std::string local_time(Instant instant, const Calendar& calendar) {
  const bool whole_minute = instant - floor_to(instant, kMinute) < kSecond;
  return calendar.format(instant, whole_minute ? "%Y-%m-%d %H:%M" : "%Y-%m-%d %H:%M:%S");
}

std::string window_words(const billing::Scope& scope) {
  // Input without timestamps has no real place in time to name.
  if (scope.snapshot) return "One hour at the snapshot's rate";
  return fmt::format("{} to {} {} ({})", local_time(scope.window.start, scope.calendar),
                     local_time(scope.window.end, scope.calendar), scope.calendar.zone_name(),
                     format_duration(scope.window.length()));
}

std::vector<Fact> facts_of(const billing::Bill& bill) {
  return {cost_fact(bill), held_fact(bill), busy_fact(bill)};
}

std::string price_words(const billing::Bill& bill) {
  if (bill.has_prices) return bill.scope.price_note;
  return "For costs, add --price 4.00 (per GPU-hour), --price list or --config gputally.yaml.";
}

bool is_priced(const billing::Bill& bill) {
  return bill.total.cost > Money{};
}

bool is_charged(Kind kind) {
  return kind == Kind::held || kind == Kind::trespass;
}

std::string_view meaning_of(Kind kind) {
  switch (kind) {
    case Kind::held:
      return "A pod's, from being bound to its node until it finished, busy or not.";
    case Kind::trespass:
      return "Used by a pod that was never given the card.";
    case Kind::unattributed:
      return "In use, but the metrics do not say by whom.";
    case Kind::driver:
      return "Memory that the driver reserves on shared cards.";
    case Kind::free:
      return "Paid for, and held by nobody.";
    case Kind::unknown:
      break;
  }
  return "Not observed. The card still costs money, and is not counted as idle.";
}

std::vector<Kind> kinds_in(const billing::Bill& bill) {
  std::set<Kind> kinds;
  for (const billing::Row& row : bill.rows) {
    kinds.insert(row.kind);
  }
  return {kinds.begin(), kinds.end()};
}

std::string capitalised(std::string_view word) {
  std::string text(word);
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::optional<double> busy_share(const billing::Figures& figures) {
  return figures.activity[records::Signal::busy];
}

std::string reading(records::Signal signal, std::optional<double> value) {
  return signal == records::Signal::power ? render::number(value, 0) : render::percent(value);
}

std::string hours_of(const billing::Figures& figures, int digits) {
  return (figures.estimated_gpu_hours > 0 ? "≈" : "") + render::number(figures.gpu_hours, digits);
}

int hour_digits(double total_hours) {
  return total_hours < 1000 ? 2 : 1;
}

}  // namespace gputally::queries
