#pragma once

#include <map>
#include <optional>
#include <vector>

#include "account/billing/bill.h"
#include "account/billing/quotes.h"
#include "account/records/usage.h"

// Sums of records. All are integers, so that the order of records changes nothing.
namespace gputally::billing {

inline constexpr double kMillijoulesPerKwh = 3.6e9;

// What is read from each record. A source may deliver more, which must not show.
struct Measure {
  records::Basis basis = records::Basis::memory;
  records::Detail detail = records::Detail::busy;
};

// `fraction` of an amount. The whole of it never passes through a double.
inline std::int64_t fraction_of(std::int64_t amount, double fraction) {
  if (fraction >= 1) return amount;
  return static_cast<std::int64_t>(static_cast<double>(amount) * fraction);
}

// Each signal weighted by the GPU time in which it was known.
struct ActivitySums {
  struct Sum {
    __int128 weight = 0;
    __int128 weighted = 0;
  };
  records::PerSignal<Sum> sums{};

  void add(const records::Record& record, Measure measure, double fraction = 1);
  void add(const ActivitySums& other);

  [[nodiscard]] std::optional<double> busy_gpu_hours() const;
  [[nodiscard]] Activity means() const;
};

// The usage to be paid for under one quote.
struct Charge {
  records::TotalGpuTime time = 0;
  records::TotalGpuTime metered_time = 0;  // In which power was known.
  __int128 millijoules = 0;

  void add(const records::Record& record, Measure measure);
};

struct Tally {
  std::map<const Quote*, Charge> charges;
  records::TotalGpuTime estimated = 0;
  ActivitySums activity;  // Of exclusive lines only.

  // All but the charge, which callers keep at hand to spare a look-up for each record.
  void add(const records::Record& record, Measure measure);
  void add(const Tally& other);

  [[nodiscard]] records::TotalGpuTime time() const;
  // Absent where power was never known.
  [[nodiscard]] std::optional<__int128> millijoules() const;
  // Absent where it includes a card without a price.
  [[nodiscard]] Result<std::optional<Fine>> cost() const;
};

struct Settlement {
  std::vector<Figures> parts;
  Figures total;
};

// The figures of `parts` and of `total`, which is their sum, with costs that add up exactly.
Result<Settlement> settle(const std::vector<const Tally*>& parts, const Tally& total,
                          const Tariff& tariff);

}  // namespace gputally::billing
