#pragma once

#include <set>
#include <string>
#include <vector>

#include "optimise/waste/subject.h"

namespace gputally::waste {

// Workloads that give up the whole cards that they hold, and the pods that take their place.
struct Move {
  std::vector<const Subject*> members;
  int pods = 0;
  int cards_per_pod = 1;

  [[nodiscard]] int cards_before() const;
  [[nodiscard]] int cards_after() const { return pods * cards_per_pod; }
  [[nodiscard]] int freed() const { return cards_before() - cards_after(); }
};

// The findings as they are made. A workload takes part in one move at most, so no card is saved
// twice.
struct Plan {
  const Settings& settings;
  const billing::Scope& scope;
  std::vector<Finding> findings;
  std::vector<Move> moves;
  std::vector<Replay> replays;
  std::set<const Subject*> moved;
  std::set<const WorkloadLog*> exempt;

  [[nodiscard]] bool can_move(const Subject& subject) const {
    return subject.pool != nullptr && !subject.exempt && !moved.contains(&subject);
  }
  // Returns the cards that it frees.
  int add(Move move);

  // A finding about all that the workload held, as sure as the length of its history allows.
  [[nodiscard]] Finding finding_on(const Subject& subject, Kind kind) const;
  [[nodiscard]] Level confidence_after(Duration observed) const;
  [[nodiscard]] std::string local(Instant time) const;
};

std::string percent(double fraction);
// "1 card", "3 cards".
std::string counted(std::int64_t count, std::string_view noun);
// What to put in the config for this workload, as in "capacity: 10".
std::string supply(const Subject& subject, std::string_view setting, std::string_view why);

void find_idle(const Subject& subject, Plan& plan);
void find_stalled(const Subject& subject, Plan& plan);
void find_hollow(const Subject& subject, Plan& plan);
// Pools, fewer replicas and shared cards, in that order.
void find_spare_replicas(const std::vector<Subject>& subjects, Plan& plan);
Result<void> find_oversized(const std::vector<Subject>& subjects, Plan& plan);
void find_charges(const Observations& seen, Plan& plan);

}  // namespace gputally::waste
