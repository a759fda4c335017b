#include "account/billing/coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/text.h"

namespace gputally::billing {
namespace {

void set_coverage(Scope& scope, const Intervals& covered) {
  const Intervals inside = clipped(covered, scope.window);
  scope.covered = in_hours(total_length(inside)) / in_hours(scope.window.length());
  scope.uncovered = without({scope.window}, inside);
}

// As in "32.2% of the window (nothing from ... to ...)".
std::string shortfall(const Scope& scope) {
  const Interval longest = std::ranges::max(scope.uncovered, {}, &Interval::length);
  const auto local = [&](Instant time) { return scope.calendar.format(time, "%Y-%m-%d %H:%M"); };
  // Rounded down, so that just short of complete does not read as complete.
  const double percent = std::floor((scope.covered * 1000) + 1e-9) / 10;
  std::string text =
      fmt::format("{:g}% of the window: it has nothing from {} to {} {}", percent,
                  local(longest.start), local(longest.end), scope.calendar.zone_name());
  if (const std::size_t others = scope.uncovered.size() - 1; others > 0) {
    text += fmt::format(", nor in {} other {}", others, others == 1 ? "gap" : "gaps");
  }
  return text;
}

}  // namespace

void Coverage::add(const records::Period& period) {
  Intervals& covered = clusters_[period.cluster];
  for (const Interval& interval : period.covered) {
    if (!covered.empty() && covered.back().end == interval.start) {
      covered.back().end = interval.end;
    } else {
      covered.push_back(interval);
    }
  }
}

void Coverage::describe(Scope& scope) const {
  std::vector<Interval> all;
  for (const auto& [name, covered] : clusters_) {
    all.insert(all.end(), covered.begin(), covered.end());
  }
  set_coverage(scope, united(std::move(all)));
  if (!scope.complete()) {
    scope.warnings.push_back(fmt::format(
        "The source covers only {}. This is not the bill for the whole window. Choose a window "
        "that the source covers, or a source that keeps more history.",
        shortfall(scope)));
  }
  for (const auto& [name, covered] : clusters_) {
    Scope own{.window = scope.window, .calendar = scope.calendar};
    set_coverage(own, united(covered));
    // What all clusters lack alike has just been said.
    if (own.complete() || (!scope.complete() && own.uncovered == scope.uncovered)) continue;
    scope.warnings.push_back(fmt::format(
        "For cluster {} the source covers only {}. If the cluster ran then, its cost is too low. "
        "Check that its metrics reach the source.",
        printable(name), shortfall(own)));
  }
}

}  // namespace gputally::billing
