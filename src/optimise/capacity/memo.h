#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optimise/waste/waste.h"

// Whether a fleet needs more cards, as plain values. What is optional is unknown when absent.
namespace gputally::capacity {

inline constexpr Duration kMonth = 730 * kHour;

struct Settings {
  double headroom = 0.2;         // Of tested capacity, left unused at the peak.
  Duration horizon = 90 * kDay;  // Cards are bought for the need this far ahead.
  std::optional<double> growth;  // A share of today's demand a month, in place of the measured.
};

// What one replica can serve, and who says so.
struct Tested {
  double rate = 0;  // Requests a second.
  std::string source;
  bool at_least = false;  // No stage of the load test failed, so it may serve more.
  bool stated = false;    // In the config, and not by a load test.
};

struct Service {
  waste::Workload workload;
  int replicas = 0;
  int cards = 0;  // Whole ones, at the end of the window.
  std::optional<double> mean_rate;
  std::optional<double> peak_rate;
  std::optional<Tested> tested;
  std::optional<int> cards_needed;  // For its peak. Only traffic and a tested capacity give this.
  bool queued = false;              // Requests often waited in its engine.

  [[nodiscard]] std::string name() const { return workload.name_space + "/" + workload.name; }
};

// GPU-hours that waited to be scheduled, by the state of the pool at the time.
struct WaitCauses {
  double full = 0;        // Too few cards were free.
  double fragmented = 0;  // Enough were free, but not on one node.
  double other = 0;       // A node had room: quota, affinity, CPU or memory was in the way.

  [[nodiscard]] double total() const { return full + fragmented + other; }
};

struct Queue {
  std::int64_t pods = 0;
  std::int64_t still_waiting = 0;  // Their waits count as far as the window goes.
  Duration median{};
  Duration p90{};
  Duration longest{};
  double peak_cards = 0;
  WaitCauses hours;
  double batch_hours_when_full = 0;  // The rest of `hours.full` is services'.
};

// The free cards at the end of the window.
struct Fragmentation {
  int free = 0;
  int on_used_nodes = 0;
  int largest_block = 0;  // The most on one node.
};

struct Growth {
  enum class Source : std::uint8_t { unknown, given, measured };
  Source source = Source::unknown;
  double per_month = 0;  // A share of today's demand. Zero unless the trend is steady.
};

// A job file against the cards that everything else leaves.
struct Batch {
  std::int64_t jobs = 0;
  int cards_left = 0;               // At the peak.
  std::optional<int> cards_needed;  // Absent where no number of cards meets the deadlines.
  int lower_bound = 0;
  // What they add to the peak, which is less where they can run while the others need less.
  int above_peak = 0;
  int unproven = 0;                             // Of those, what a longer search might save.
  std::optional<int> cards_if_started_at_once;  // Known only where one pool has all the jobs.
  std::string proof;                            // Why the pool does not do, where that is so.
};

struct Verdict {
  enum class Kind : std::uint8_t { no_need, measure_first, buy };
  Kind kind = Kind::no_need;
  int cards = 0;                     // To buy.
  Instant until = kDistantFuture;    // Of no need.
  std::vector<std::string> reasons;  // Sentences with figures.
  std::vector<std::string> to_measure;
};

// The most cards in each hour.
struct Hour {
  Instant start;
  double held = 0;
  double needed = 0;
  double unknown = 0;  // They did not report, and may have been needed too.
};

// Cards of one model in one cluster.
struct Pool {
  std::string cluster;
  std::string model;
  // At the end of the window, or at the peak if it had more then: it can grow back by itself.
  int cards = 0;
  std::optional<Money> monthly_price;  // Of a card.
  double observed = 0;                 // The share of the window in which its cards reported.
  int peak_held = 0;
  Instant peak_time;
  double mean_held = 0;
  std::vector<Hour> hours;
  Fragmentation fragmentation;
  Queue queue;
  std::vector<Service> services;

  int reclaimable = 0;          // Idle, or spare by a tested capacity.
  int perhaps_reclaimable = 0;  // Judging by busy time or memory, which prove no throughput.
  double batch_above_mean = 0;  // What staggering past jobs could have taken off the peak.
  // At the peak, with the reclaimable cards given back and tested services at their need. A job
  // file takes the place of past jobs, and is not in this.
  int demand = 0;
  std::optional<Batch> batch;
  Growth growth;

  int needed_now = 0;
  int needed_at_horizon = 0;
  Verdict verdict;

  [[nodiscard]] std::string name() const;
};

struct Purchase {
  int cards = 0;
  std::string model;  // Empty for any.
};

struct Memo {
  billing::Bill bill;  // Its scope has the warnings.
  Settings settings;
  std::vector<Pool> pools;  // The largest first.
  std::optional<Purchase> request;
  std::optional<Money> request_monthly_cost;
  Verdict verdict;  // Of the pools that the request is about, or else of all.
};

}  // namespace gputally::capacity
