#include "account/chargeback/adjust.h"

#include <algorithm>

#include "base/core/spelling.h"

namespace gputally::chargeback {
namespace {

// Far above what rounding a charge up can add, and a millionth of a cent.
constexpr billing::Fine kRoundingNoise = 10 * billing::kFinePerNano;

// Only the amounts that an adjustment carries, and nothing of an earlier adjustment's own.
Entry signed_amounts(const Entry& entry, int sign) {
  Entry amounts;
  amounts.kind = entry.kind;
  amounts.key = entry.key;
  amounts.booking = entry.booking;
  amounts.invoiced_as = entry.invoiced_as;
  amounts.time = entry.time * sign;
  amounts.exact = entry.exact * sign;
  amounts.cost = Money{entry.cost.value_or(Money{}).nanos * sign};
  amounts.spread = {entry.spread.nanos * sign};
  return amounts;
}

bool is_repriced(const Entry& change) {
  return std::max(change.exact, -change.exact) > kRoundingNoise;
}

bool is_nothing(const Entry& change) {
  return change.is_blank() && !is_repriced(change);
}

bool moves_time(const Sheet& changes) {
  return std::ranges::any_of(changes.entries, [](const Entry& one) { return one.time != 0; });
}

// Time that is the same card's and pod's, and only sits elsewhere, was moved by a rule.
bool is_moved_by(const std::string& field, std::vector<std::string> place, const Sheet& changes) {
  const Sheet net = grouped(changes, place);
  place.push_back(field);
  const auto moved = [](const Sheet& sheet) {
    records::TotalGpuTime sum = 0;
    for (const Entry& entry : sheet.entries) {
      sum += std::max(entry.time, -entry.time);
    }
    return sum;
  };
  return moved(grouped(changes, place)) > moved(net);
}

std::string reason_for(const Sheet& changes, const Correction& correction) {
  const std::vector<std::string> place = {"cluster", "node", "gpu", "namespace", "pod"};
  const Sheet by_place = grouped(changes, place);
  std::vector<std::string> causes;
  if (moves_time(by_place)) causes.emplace_back("late data");
  if (std::ranges::any_of(by_place.entries,
                          [](const Entry& one) { return one.time == 0 && is_repriced(one); })) {
    causes.emplace_back("a corrected price");
  }
  if (is_moved_by("team", place, changes)) causes.emplace_back("a corrected team rule");
  if (is_moved_by("pool", place, changes)) causes.emplace_back("a corrected pool rule");
  if (correction.invoice_changed) causes.emplace_back("a corrected invoice");
  if (causes.empty()) causes.emplace_back("a corrected rule or label");
  const std::string reason = list_names(causes);
  return correction.note.empty() ? reason : reason + ": " + correction.note;
}

}  // namespace

std::vector<Entry> adjustments(const Correction& correction) {
  Sheet both{.fields = correction.fresh.fields};
  for (const Entry& entry : correction.fresh.entries) {
    both.entries.push_back(signed_amounts(entry, 1));
  }
  for (const Entry& entry : correction.billed.entries) {
    both.entries.push_back(signed_amounts(entry, -1));
  }
  Sheet changes = grouped(both, both.fields);
  std::erase_if(changes.entries, is_nothing);
  const std::string reason = reason_for(changes, correction);
  for (Entry& entry : changes.entries) {
    entry.corrects = correction.month;
    entry.reason = reason;
  }
  return std::move(changes.entries);
}

}  // namespace gputally::chargeback
