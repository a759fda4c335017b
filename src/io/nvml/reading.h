#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the driver says of a node's cards. Whatever it did not say is empty, never zero.
namespace gputally::nvml {

// In bytes. Drivers that do not give `reserved` count it in `used`.
struct Memory {
  std::optional<std::uint64_t> total, reserved, used, free;
};

// From 0 to 1.
struct Activity {
  std::optional<double> busy, sm, tensor, bandwidth;
};

struct Process {
  std::uint32_t pid = 0;
  std::optional<std::uint64_t> memory;
  std::optional<double> compute;  // Overlaps with other processes', so only a hint.
};

// A whole card, or one MIG instance with all of its compute instances.
struct Unit {
  std::optional<std::uint32_t> instance;
  std::string profile;  // "3g.40gb".
  std::vector<std::string> mig_uuids;
  Memory memory;
  Activity activity;
  std::vector<Process> processes;  // Each once.
  bool all_processes = false;      // Whether that list is complete.
};

struct Fault {
  std::string kind;  // One of the words that docs/agent.md lists.
  std::string message;
  std::optional<std::uint32_t> card;
};

struct Card {
  std::uint32_t index = 0;
  std::optional<std::uint32_t> minor;  // The N of /dev/nvidiaN.
  std::string uuid;
  std::string model;
  Memory memory;
  std::optional<double> watts, joules;
  bool mig = false;
  std::vector<Unit> units;
};

struct Reading {
  std::vector<Card> cards;
  std::vector<Fault> faults;
};

// A process can be in the compute, graphics and MPS lists, each time with all of its memory.
inline void add_once(std::vector<Process>& processes, const Process& process) {
  for (Process& known : processes) {
    if (known.pid != process.pid) continue;
    if (known.memory < process.memory) known.memory = process.memory;
    return;
  }
  processes.push_back(process);
}

// Drivers have been seen to report thousands of percent, which says nothing.
inline std::optional<double> ratio_of_percent(std::optional<double> percent) {
  if (percent >= 0 && percent <= 100) return *percent / 100;
  return std::nullopt;
}

}  // namespace gputally::nvml
