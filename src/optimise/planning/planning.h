#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"

// Whether batch jobs meet their deadlines on some cards, and on how few they would.
namespace gputally::planning {

inline constexpr std::size_t kMostJobs = 50'000;
inline constexpr int kMostGpus = 1'000'000;  // In a pool.
inline constexpr int kMostGpusOfJob = 16'384;

// It holds all its cards at once, and may end exactly at its deadline.
struct Job {
  std::string name;
  int gpus = 0;
  Instant ready;
  Duration runtime{};
  Instant deadline;
  bool interruptible = false;
  std::string model;               // As `model_matches` takes it. Empty for any.
  std::vector<std::size_t> after;  // The jobs that must have ended, as places in Problem::jobs.
  std::string place;               // Where it was written, for errors.
};

// From this time until the next entry, others hold so many cards.
struct Taken {
  Instant from;
  int gpus = 0;
};

struct Pool {
  std::string model;  // Empty if it is not known, which suits jobs that all name the same one.
  int gpus = 0;
  std::vector<Taken> taken;  // In order of time. None are taken before the first.
  int at_least = 0;          // What `min_gpus` never goes below, such as the peak of the others.
};

struct Problem {
  std::vector<Job> jobs;
  std::vector<Pool> pools;  // With none, the plan is for the fewest cards.
  // Above 0, a job lies within one node or takes whole nodes, and cards come by the node.
  int node_size = 0;
  Duration time_limit = 10 * kSecond;
  bool seeks_fewest =
      true;  // False leaves `min_gpus` and `lower_bound` out, where there are pools.
};

// A job, or one part of an interrupted job.
struct Run {
  std::size_t job = 0;
  Interval time;
  std::size_t pool = 0;
  std::vector<int> nodes;  // Counted from 0 within the pool. Empty without a node size.
};

using Schedule = std::vector<Run>;  // In order of start.

struct Proof {
  enum class Kind : std::uint8_t {
    too_short,  // The jobs form a chain that takes longer than the interval, on any cards.
    overload,   // The jobs need more GPU time inside the interval than there is.
    no_order,   // Every order of the jobs was tried.
  };

  Kind kind = Kind::overload;
  Interval interval;
  std::vector<std::size_t> jobs;
  std::vector<std::size_t> pools;
  int gpus = 0;  // In those pools, with what others hold.

  // Of an overload: what each job needs in the interval wherever it starts, and the sums.
  std::vector<double> gpu_hours;
  double needed_gpu_hours = 0;
  double available_gpu_hours = 0;
  // Above 1, both count only whole blocks of this many cards: the rest is of no use to these jobs.
  int block = 1;

  // Of no_order: if above zero, interruptions were tried only at multiples of this.
  Duration step{};
};

struct Move {
  std::size_t job = 0;
  Instant deadline;  // The new one.
};

// Changes that together make the jobs fit.
struct Remedy {
  std::vector<int> more_gpus;  // For each pool.
  std::vector<Move> moves;
  // Proven: no fewer cards would do, or no single deadline could move less.
  bool smallest = false;
  Schedule schedule;
};

enum class Verdict : std::uint8_t { fits, does_not_fit, unknown };

struct Plan {
  Verdict verdict = Verdict::unknown;
  std::vector<Pool> pools;  // The problem's, or else one for each model, as small as was found.
  Schedule schedule;        // Empty unless the jobs fit.

  // All three include what others hold. The first two are absent if no number of cards would do.
  std::optional<int> min_gpus;
  std::optional<int> lower_bound;
  int gpus_if_started_at_once = 0;
  std::vector<int> min_gpus_by_pool;

  std::optional<Proof> proof;        // Why they do not fit.
  std::optional<Proof> bound_proof;  // Why fewer cards than the bound fail, if one proof shows it.
  std::vector<Remedy> remedies;      // Alternatives, unless the jobs fit.
};

// Refuses a cycle, and a job that no pool is wide enough for or has the model of. A search that
// ends before the time limit gives the same plan on every machine.
Result<Plan> plan(const Problem& problem);

// Whether a job that names a model may run in a pool.
bool suits(const Pool& pool, const Job& job);

int total_gpus(const std::vector<Pool>& pools);

}  // namespace gputally::planning
