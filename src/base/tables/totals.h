#pragma once

#include <string_view>

namespace gputally::tables {

// Whether a cell labels a row that sums others: "Total", "Grand total:", or "Oct 2026 Total", as a
// spreadsheet's subtotals have it.
bool says_total(std::string_view cell);

}  // namespace gputally::tables
