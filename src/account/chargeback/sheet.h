#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "account/billing/items.h"

// Every amount of a window at one fine grain. Rows, statements and exports are all sums of a
// sheet's entries, which is why they agree to the cent.
namespace gputally::chargeback {

// The numbers are stored: add, never reorder.
enum class Booking : std::uint8_t {
  usage,
  reconciliation,  // What the invoice asks beyond the computed cost.
  unmatched,       // A part of a FOCUS invoice that is no GPU node's. It is never spread.
};
inline constexpr Booking kLastBooking = Booking::unmatched;

// Its own `cost` is the direct one.
struct Entry : billing::Item {
  Booking booking = Booking::usage;
  std::string invoiced_as;  // Of a reconciliation: the invoice's pool, empty for everything.
  Money spread;             // Taken on by a team, and given up by the platform.
  std::string corrects;     // Of an adjustment: the month. Its other amounts are then differences.
  std::string reason;

  [[nodiscard]] bool is_held() const;  // A team's, as against the platform's.
  [[nodiscard]] std::optional<Money> total() const;
  [[nodiscard]] bool is_blank() const { return time == 0 && cost == Money{} && spread == Money{}; }
  // "held", "free", "reconciliation": for an adjustment, that of the line which it corrects.
  [[nodiscard]] std::string_view line_name() const;
  // The same, but "adjustment" for one.
  [[nodiscard]] std::string_view kind_name() const;

  void add(const Entry& other);
};

struct Sheet {
  std::vector<std::string> fields;  // Of every entry's key.
  std::vector<Entry> entries;

  [[nodiscard]] bool has(std::string_view field) const;
  // Of a field that it has.
  [[nodiscard]] std::size_t place_of(std::string_view field) const;
  // Empty where the field does not apply, or the sheet lacks it.
  [[nodiscard]] const std::string& value(const Entry& entry, std::string_view field) const;
  // An entry of no amount in `pool`, which is not yet among the entries.
  [[nodiscard]] Entry blank(const std::string& pool) const;
  // Unknown if any entry's is.
  [[nodiscard]] std::optional<Money> total() const;
};

// Sums the entries that are alike in `fields` and in all that is not an amount, in a fixed order.
Sheet grouped(const Sheet& sheet, const std::vector<std::string>& fields);

}  // namespace gputally::chargeback
