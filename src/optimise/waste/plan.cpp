#include "optimise/waste/plan.h"

#include <fmt/core.h>

namespace gputally::waste {

int Move::cards_before() const {
  int cards = 0;
  for (const Subject* member : members) {
    cards += member->cards;
  }
  return cards;
}

int Plan::add(Move move) {
  moved.insert(move.members.begin(), move.members.end());
  return moves.emplace_back(std::move(move)).freed();
}

// Traffic has a daily and a weekly rhythm, and a shorter history may have missed either's peak.
Level Plan::confidence_after(Duration observed) const {
  constexpr double kNearly = 0.95;
  const auto spans = [&](Duration cycle) {
    return in_hours(observed) >= kNearly * in_hours(cycle);
  };
  if (spans(7 * kDay) && scope.complete()) return Level::high;
  return spans(kDay) ? Level::medium : Level::low;
}

Finding Plan::finding_on(const Subject& subject, Kind kind) const {
  const WorkloadLog& log = *subject.log;
  return {.kind = kind,
          .workload = log.workload,
          .role = subject.role,
          .owner = log.team,
          .model = log.pools.begin()->second,
          .confidence = confidence_after(log.held_minutes * kMinute),
          .gpu_hours = log.held.gpu_hours(),
          .cost = log.held.rounded(scope.currency)};
}

std::string Plan::local(Instant time) const {
  return scope.calendar.format(time, "%Y-%m-%d %H:%M");
}

std::string percent(double fraction) {
  const bool small = fraction < 0.1 && std::abs(fraction * 100 - std::round(fraction * 100)) > 0.05;
  return fmt::format("{:.{}f}%", fraction * 100, small ? 1 : 0);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string supply(const Subject& subject, std::string_view setting, std::string_view why) {
  return fmt::format("models: [{{workload: {}, {}}}] gives {}.", subject.name(), setting, why);
}

}  // namespace gputally::waste
