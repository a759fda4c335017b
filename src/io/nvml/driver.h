#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.h"
#include "io/nvml/reading.h"

namespace gputally::nvml {

// Each reading is taken by a probe: a short-lived copy of this program. So a call that hangs or
// crashes costs only its own card, nothing is open between readings to block a MIG change, and an
// upgraded library is picked up.
class Driver {
 public:
  // `timeout` is for one card. Starting the driver may take six times as long.
  Driver(std::string library, Duration timeout) : library_(std::move(library)), timeout_(timeout) {}

  Reading read();

 private:
  struct Outcome;
  struct Leftover {
    pid_t pid = 0;
    std::optional<std::int32_t> hung_at;
  };

  Outcome probe(const std::string& mode, const std::vector<std::uint32_t>& cards);
  [[nodiscard]] bool still_stuck(std::int32_t step) const;
  void retry_one_suspect();

  std::string library_;
  Duration timeout_;
  std::deque<Fault> suspects_;       // Of cards that hung or crashed their probe.
  std::vector<Leftover> leftovers_;  // Probes that have not been seen to end.
};

// A program that uses Driver must hand its arguments to `run_probe` if the first is this.
inline constexpr std::string_view kProbeFlag = "--internal-probe";
int run_probe(std::span<char*> arguments);

}  // namespace gputally::nvml
