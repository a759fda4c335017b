#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/core/calendar.h"
#include "base/core/error.h"
#include "base/core/money.h"

namespace gputally::chargeback {

struct InvoiceLine {
  std::string name;
  Money amount;  // Not rounded. A credit is negative.
  bool operator==(const InvoiceLine&) const = default;
};

// What was really paid for some time. Its size follows the fleet's, and not the file's.
struct Invoice {
  std::string file;
  bool by_node = false;            // From a FOCUS export: a line's name is a node's provider ID.
  std::vector<InvoiceLine> lines;  // By name. Otherwise that is a pool, or empty for everything.
  // Of a FOCUS export: the rows that are no known node's, and their costliest resources.
  Money other;
  std::int64_t other_rows = 0;
  std::vector<InvoiceLine> others;

  void add(const Invoice& more);
  [[nodiscard]] bool asks_the_same_as(const Invoice& that) const {
    return lines == that.lines && other == that.other;
  }
};

struct InvoiceFile {
  std::map<std::string, Invoice> months;  // By name, as in "2026-10".
  // Otherwise rows were placed by their own times, and a few may lie in a neighbouring month.
  bool whole_months = true;
};

struct InvoiceReading {
  Currency currency;
  Calendar calendar;
  std::vector<std::string> provider_ids;  // Of the GPU nodes.
};

// Streams a table of month, pool and amount, or a FOCUS export. "-" is standard input.
Result<InvoiceFile> read_invoice(const std::string& path, const InvoiceReading& reading);

// The sum of the months of `window`. A month that the file lacks is refused.
Result<Invoice> invoice_for(const InvoiceFile& file, Interval window, const Calendar& calendar);

// As in "2026-10".
std::string month_name(Instant instant, const Calendar& calendar);

}  // namespace gputally::chargeback
