#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"

// The fewest cards or nodes that hold a set of pods, with a proven bound on how few could.
namespace gputally::packing {

// Parts of a card are counted in these. A size is rounded up to one, so that what fits really does.
inline constexpr std::int64_t kCardUnits = 1'000'000;

// Beyond these, pack() refuses the problem.
inline constexpr std::size_t kMaxPods = 200'000;
inline constexpr std::size_t kMaxNodes = 20'000;
inline constexpr int kMaxCards = 1024;  // Of one pod or node.
inline constexpr std::int64_t kMaxCardBytes = std::int64_t{1} << 40;
inline constexpr std::int64_t kMaxAmount = 1'000'000'000'000;  // Of CPU or memory.

// It asks for whole cards on one node, or a part of one card, or one MIG instance, or for no GPU.
struct Pod {
  std::string name;
  int cards = 0;
  std::int64_t units = 0;
  std::string mig_profile;
  std::int64_t cpu_milli = 0;
  std::int64_t memory_mib = 0;
  std::vector<std::string> models;  // Empty for any.
  std::int64_t gpu_bytes = 0;       // A part of one card as memory, in place of `units`.
};

struct Node {
  std::string name;
  int cards = 0;
  std::string model;
  std::optional<std::int64_t> cpu_milli;  // Absent for no limit.
  std::optional<std::int64_t> memory_mib;
  std::optional<std::int64_t> card_bytes;  // Absent for the problem's.
};

struct Problem {
  std::vector<Pod> pods;
  // Without nodes: the fewest cards. With them: the most GPU placed, then the most pods, then the
  // fewest nodes, then the fewest cards.
  std::vector<Node> nodes;
  std::string model;  // Of the cards where there are no nodes. It decides what a MIG profile takes.
  Duration time_limit = 10 * kSecond;
  std::int64_t card_bytes = std::int64_t{80} << 30;  // It matters only to a Pod's `gpu_bytes`.
};

struct Placement {
  std::size_t pod = 0;
  std::optional<std::size_t> node;
  std::vector<int> cards;  // Numbered from 0 across all nodes, so no two cards share a number.
  std::optional<int> mig_start;  // The instance's first memory slot.
};

struct Packing {
  std::int64_t cards = 0;        // That hold anything.
  std::int64_t lower_bound = 0;  // No packing of the pods that were placed has fewer cards,
  std::int64_t nodes = 0;
  std::int64_t nodes_lower_bound = 0;  // or fewer nodes.
  std::vector<Placement> placements;
  std::vector<std::size_t> unplaced;
  std::vector<std::size_t> misfits;  // The unplaced that would not fit even if they were alone.
  double allocated_cards = 0;        // The parts of cards that the placed pods take, added up.
  bool optimal = false;              // Whether it is proven that no packing is better.
};

// Returns as soon as it meets its bound, and gives the same answer every time that it does.
Result<Packing> pack(const Problem& problem);

}  // namespace gputally::packing
