#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "optimise/packing/packing.h"
#include "optimise/packing/part.h"

namespace gputally::packing {

using Pods = std::vector<std::size_t>;
using HardwareSet = std::uint64_t;  // A bit for each of a Fleet's hardware.

// A model of card. Its capacity is bytes times kCardUnits, so that a fraction of it and an amount
// of memory are both whole numbers: three pods of 8 GB do fit a card of 24.
struct Hardware {
  std::string model;
  std::int64_t capacity = 0;
};

struct Host {
  int cards = 0;
  std::size_t hardware = 0;
  std::int64_t cpu = 0;
  std::int64_t memory = 0;

  [[nodiscard]] bool is_in(HardwareSet set) const { return ((set >> hardware) & 1U) != 0; }
  auto operator<=>(const Host&) const = default;
};

// Pods that ask for the same.
struct Kind {
  int cards = 0;  // Whole ones.
  bool shares = false;
  std::int64_t cpu = 0;
  std::int64_t memory = 0;
  std::int64_t worth = 0;    // Its GPU, in kCardUnits.
  HardwareSet hardware = 0;  // Where it may run.
  std::vector<Part> parts;   // If it shares a card: what it takes, for each hardware.
};

// A Problem as the searches need it. Where it has no nodes, one host has cards without limit.
struct Fleet {
  std::vector<Hardware> hardware;
  std::vector<Host> hosts;
  std::vector<Kind> kinds;
  std::vector<std::size_t> kind_of;        // For each pod.
  Pods placeable;                          // Those that fit some empty host, largest first.
  std::vector<std::size_t> largest_first;  // The hosts.

  [[nodiscard]] const Kind& kind(std::size_t pod) const { return kinds[kind_of[pod]]; }
};

Result<Fleet> fleet_of(const Problem& problem);

}  // namespace gputally::packing
