#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/queries/view.h"

// What is said to people about figures and their window, the same in a terminal and on a page.
namespace gputally::queries {

// Something to know before trusting any figure.
struct Notice {
  std::string title;
  std::string text;
  bool severe = false;
};

// The most severe first.
std::vector<Notice> notices_of(const billing::Scope& scope, const ViewOptions& options);

// Local time as "2026-10-05 14:00", with seconds where there are any.
std::string local_time(Instant instant, const Calendar& calendar);
// "2026-10-05 00:00 to 2026-10-12 00:00 UTC (7d)".
std::string window_words(const billing::Scope& scope);

// One of the three facts that open a bill.
struct Fact {
  std::string name;
  std::string value;
  std::string unit;
  std::string meaning;  // Continues the value, as in "of GPU time".
  std::string detail;
};

// Cost, share held and share busy.
std::vector<Fact> facts_of(const billing::Bill& bill);

// Where the prices came from or how to set some; empty where there is nothing to say.
std::string price_words(const billing::Bill& bill);

// Whether shares and charts are of cost. If any card has no price, they are of GPU time.
bool is_priced(const billing::Bill& bill);

// Whether the kind is charged to a pod, as against being one of the platform's lines.
bool is_charged(records::Kind kind);
std::string_view meaning_of(records::Kind kind);
// The kinds that the bill's rows have, in their usual order.
std::vector<records::Kind> kinds_in(const billing::Bill& bill);

std::string capitalised(std::string_view word);

// Of the time in which it was measured, so that a gap does not pass for idleness.
std::optional<double> busy_share(const billing::Figures& figures);
// A percentage, or watts.
std::string reading(records::Signal signal, std::optional<double> value);
// With "≈" in front where any of them are estimated.
std::string hours_of(const billing::Figures& figures, int digits);
// Decimals that suit the rows of a table whose total is `total_hours`.
int hour_digits(double total_hours);

}  // namespace gputally::queries
