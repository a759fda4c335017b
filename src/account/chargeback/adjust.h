#pragma once

#include <string>
#include <vector>

#include "account/chargeback/sheet.h"

namespace gputally::chargeback {

// A closed month, twice over, with the same fields.
struct Correction {
  std::string month;
  Sheet billed;  // Its own entries, and every adjustment to it so far.
  Sheet fresh;   // As it comes out today.
  bool invoice_changed = false;
  std::string note;  // The user's own words, for the reason.
};

// The entries that take the billed month to the fresh one, each with the reason. An unknown cost
// counts as not charged.
std::vector<Entry> adjustments(const Correction& correction);

}  // namespace gputally::chargeback
