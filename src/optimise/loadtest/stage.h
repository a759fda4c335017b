#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "optimise/loadtest/summary.h"

namespace gputally::loadtest {

// What the engine says of itself. Each name is there only if it was told.
struct ServerRecord {
  std::map<std::string, std::string> settings;
  std::map<std::string, double> metrics;

  [[nodiscard]] std::optional<double> metric(const std::string& name) const {
    const auto found = metrics.find(name);
    return found == metrics.end() ? std::nullopt : std::optional(found->second);
  }
};

// What happened at one rate, measured here or by another tool. Rates are per second.
struct Stage {
  std::string source;  // The file that it was imported from.
  bool scout = false;  // Short, and only meant to find roughly where the limit is.
  bool stopped_early = false;
  std::optional<double> duration;

  std::optional<double> offered_rate;  // Unknown for a closed loop.
  double achieved_rate = 0;
  std::optional<double> goodput;  // Replies that were good and within every time limit.

  std::int64_t completed = 0;
  std::int64_t failed = 0;
  std::int64_t unfinished = 0;
  // Of the unfinished, those that any server would have had in flight when the tool stopped.
  std::int64_t cut_off = 0;
  std::map<std::string, std::int64_t> causes;  // Of the failures.
  std::optional<double> quality;               // The share of completed replies that were good.

  ByTiming<Summary> timings;
  std::optional<double> queue_growth;  // Seconds added to a reply's time in each second.
  bool queue_grows = false;

  Summary lag;               // From the scheduled to the actual send.
  bool fell_behind = false;  // The sender did not keep its schedule.
  std::optional<std::int64_t> peak_in_flight;
  std::int64_t held_back = 0;  // Requests that waited for room among those in flight.
  std::int64_t resent = 0;
  std::optional<double> sender_cpu;  // As a share of one core.

  // Means of the completed requests.
  std::optional<double> input_tokens;
  std::optional<double> output_tokens;
  bool tokens_estimated = false;
  std::optional<double> asked_tokens;    // Where replies should run to a set length.
  std::optional<double> cached_share;    // Of the input tokens.
  std::optional<double> repeated_share;  // Of the requests, whose prompt had been sent before.

  ServerRecord server;

  [[nodiscard]] std::int64_t requests() const { return completed + failed + unfinished; }
  // A closed loop offers no rate, and pushes as hard as it achieves.
  [[nodiscard]] double load() const { return offered_rate.value_or(achieved_rate); }
};

// A sender that is later than this with one request in a hundred has not kept its schedule.
inline constexpr double kMostLag = 0.25;

enum class Ending : std::uint8_t { complete, interrupted, time_limit, server_lost };

// A whole test.
struct Run {
  std::string tool;
  std::string url;
  std::string model;
  std::string workload;  // In words.
  std::vector<Stage> stages;
  Ending ending = Ending::complete;
  std::vector<std::string> notes;
};

}  // namespace gputally::loadtest
