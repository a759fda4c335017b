#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "account/billing/cost.h"
#include "account/chargeback/invoice.h"
#include "account/chargeback/node_index.h"
#include "base/tables/table.h"

// The two kinds of invoice, each summed row by row.
namespace gputally::chargeback {

// One layout has the columns of both kinds, so that the header decides and a pipe is read once.
enum InvoiceColumn : std::uint8_t {
  kMonth,
  kPool,
  kAmount,
  kCurrency,
  kEffectiveCost,
  kBillingPeriodStart,
  kChargePeriodStart,
  kResourceId,
  kResourceName,
};

inline constexpr std::size_t kMostPoolRows = 100'000;
// Of the resources that are no node's.
inline constexpr std::size_t kOthersNamed = 20;

// The kOthersNamed largest, credits counting by their size.
std::vector<InvoiceLine> costliest(std::vector<InvoiceLine> lines);

// A table of month, pool and amount.
class PoolRows {
 public:
  explicit PoolRows(const InvoiceReading& reading) : reading_(&reading) {}

  Result<void> add(const tables::Row& row);
  Result<InvoiceFile> finish() const;

 private:
  // A row that repeats the sum of others, and what to say if it does not.
  struct Total {
    Money amount;
    Money since_last_total;
    std::string month;  // If it names one.
    Error if_wrong;
  };
  struct Month {
    std::map<std::string, Money> pools;
    std::optional<Error> if_unnamed_is_total;
    int named_rows = 0;
  };

  [[nodiscard]] Result<Money> amount_in(const tables::Row& row) const;
  [[nodiscard]] Result<std::string> month_in(const tables::Row& row) const;
  void add_total(const tables::Row& row, Money amount);
  [[nodiscard]] Money sum_of(const std::string& month) const;

  const InvoiceReading* reading_;
  std::map<std::string, Month> months_;
  std::vector<Total> totals_;
  Money since_last_total_;
  std::size_t rows_ = 0;
};

// A FOCUS export.
class FocusRows {
 public:
  explicit FocusRows(const InvoiceReading& reading)
      : reading_(&reading), nodes_(reading.provider_ids) {}

  Result<void> add(const tables::Row& row);
  [[nodiscard]] InvoiceFile finish() const;

 private:
  struct Month {
    std::map<const std::string*, billing::Fine> nodes;
    billing::Fine other = 0;
    std::int64_t other_rows = 0;
    std::unordered_map<std::string, billing::Fine> others;
  };

  Result<Month*> month_of(const tables::Row& row);
  void add_other(Month& month, std::string_view resource, billing::Fine cost);

  const InvoiceReading* reading_;
  NodeIndex nodes_;
  std::map<std::string, Month> months_;
  std::map<std::string, Month*, std::less<>> months_by_cell_;  // Reading a time is slow.
  std::size_t others_kept_ = 0;
  bool whole_months_ = true;
};

}  // namespace gputally::chargeback
