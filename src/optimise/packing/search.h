#pragma once

#include <cstdint>
#include <vector>

#include "optimise/packing/arrangement.h"
#include "optimise/packing/deadline.h"

// The steps of pack(), in the order that it takes them.
namespace gputally::packing {

// The pods' cards by GPU alone, with no regard to CPU, memory or which host has them.
struct Relaxation {
  std::vector<Pods> shared_cards;
  // All the pods placed, on as few nodes and cards as are not proven too few.
  Score goal;
};

Result<Relaxation> relax(const Fleet& fleet, const Pods& pods, const Deadline& deadline);

// Puts those cards, and the other pods, on hosts. The first packing ignores the deadline.
Arrangement construct(const Fleet& fleet, const Relaxation& relaxation, const Deadline& deadline);

// Refills a few hosts at a time, until it reaches the goal or stops gaining.
void improve(Arrangement& arrangement, const Score& goal, const Deadline& deadline);

// Tries every arrangement of a small problem. Returns whether it finished, which proves the best.
bool exhaust(Arrangement& best, const Score& goal, const Deadline& deadline);

}  // namespace gputally::packing
