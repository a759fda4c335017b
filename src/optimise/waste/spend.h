#pragma once

#include <optional>

#include "account/billing/quotes.h"

namespace gputally::waste {

// GPU time and what the bill charges for it.
struct Spend {
  records::TotalGpuTime time = 0;
  billing::Fine cost = 0;
  bool unpriced = false;

  // The part of a record that lies within `during`.
  void add(const records::Record& record, records::Basis basis, const billing::Quote& quote,
           Interval during = kAllTime);
  void add(const Spend& other);

  [[nodiscard]] double gpu_hours() const { return records::gpu_hours(time); }
  [[nodiscard]] std::optional<Money> rounded(const Currency& currency) const;
};

}  // namespace gputally::waste
