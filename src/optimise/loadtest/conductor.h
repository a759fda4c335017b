#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "optimise/loadtest/outcome.h"
#include "optimise/loadtest/schedule.h"
#include "optimise/loadtest/stage.h"

// Which stages to run, and for how long. The clock and the network are the Driver's.
namespace gputally::loadtest {

inline constexpr double kMostRate = 100'000;

// What only the sender sees of a stage.
struct Playback {
  bool interrupted = false;
  std::optional<double> stopped_at;  // When sending stopped, if it stopped early.
  std::int64_t peak_in_flight = 0;
  std::optional<double> cpu;
  ServerRecord server;
};

class Driver {
 public:
  // Returns whether to go on sending.
  using Sink = std::function<bool(Outcome)>;

  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  // Since the test began.
  [[nodiscard]] virtual double elapsed() const = 0;
  // Sends each request at its time, whatever has become of the others. Those still open `patience`
  // after sending stops are given up as unfinished.
  virtual Playback play(const Schedule& schedule, double patience, const Sink& sink) = 0;
};

// What is left unknown is chosen from how long the server takes to answer.
struct Settings {
  Objectives objectives;
  std::vector<double> rates;   // Stages to run in place of a search,
  std::vector<double> speeds;  // or replays of the trace.
  std::optional<double> start_rate;
  double max_rate = kMostRate;
  std::optional<double> stage_duration;
  std::optional<double> lead_in;
  std::optional<double> patience;
  double time_limit = 600;
  std::uint64_t seed = 1;
  std::vector<double> trace;  // Times of arrival. Without any, arrivals are Poisson.
};

struct Observer {
  std::function<void(double rate, double duration)> stage_begins;
  std::function<Result<void>(const Run& so_far)> stage_ended;
};

// Warms the server up, and adds stages to `run`. Fails if the server refuses the very first request
// or cannot be reached, or if no stage is finished.
Result<Run> conduct(Run run, Driver& driver, const Settings& settings, const Observer& observer);

}  // namespace gputally::loadtest
