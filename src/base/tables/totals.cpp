#include "base/tables/totals.h"

#include <algorithm>

#include "base/core/text.h"

namespace gputally::tables {

bool says_total(std::string_view cell) {
  constexpr std::string_view kWords[] = {"total", "totals", "subtotal", "sub-total", "sum",
                                         "summe", "gesamt", "totale",   "totaal"};
  const std::string lowered = lower_case(cell);
  return std::ranges::any_of(split(lowered, " :"), [&](std::string_view word) {
    return std::ranges::count(kWords, word) > 0;
  });
}

}  // namespace gputally::tables
