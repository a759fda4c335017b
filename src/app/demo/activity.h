#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "app/demo/noise.h"
#include "base/core/time.h"

// What programs do to a card, and what its gauges then read.
namespace gputally::demo {

struct Hardware {
  std::string_view model;
  double memory_mib = 0;
  double reserved_mib = 0;
  double idle_watts = 0;
  double most_watts = 0;
};

inline constexpr Hardware kH100{"NVIDIA H100 80GB HBM3", 81559, 479, 70, 700};
inline constexpr Hardware kA100{"NVIDIA A100-SXM4-80GB", 81920, 869, 58, 400};
inline constexpr Hardware kL4{"NVIDIA L4", 23034, 434, 16, 72};
inline constexpr Hardware kT4{"Tesla T4", 15360, 444, 10, 70};

enum class Work : std::uint8_t {
  training,     // Steady, with a stall for each checkpoint.
  serving,      // Follows the day's traffic.
  interactive,  // Bursts in office hours.
  parked,       // Holds its memory and gets no requests.
  steady,       // Serves at about its mean, day and night.
  bursty,       // Serves three times its mean at the day's peak, with bursts on top.
};

struct Load {
  Work work = Work::parked;
  double busy = 0;  // The mean for steady and bursty work, and the peak for any other.
  double memory_gib = 0;
  Seed callers;  // Replicas with the same callers have the same peaks and bursts.
};

// One program on one card or MIG instance.
struct Use {
  Interval time;
  Load load;
  Seed seed;
  double reach = 1;  // The part of the metered device that the program can keep busy.

  // For a server, also its requests as a share of its capacity.
  [[nodiscard]] double busy_at(Instant moment) const;
};

enum class Gauge : std::uint8_t {
  busy_percent,
  memory_used,
  memory_free,
  memory_reserved,
  watts,
  engine_active,
  sm_active,
  tensor_active,
  dram_active,
};

// The gauges of a device, counting only `uses`.
struct Meter {
  Hardware hardware;
  Seed seed;
  std::vector<Use> uses;

  // Puts the reading at each of the rising `times` into `values`, which starts as zeros.
  void read(Gauge gauge, std::span<const Instant> times, std::span<double> values) const;
};

}  // namespace gputally::demo
