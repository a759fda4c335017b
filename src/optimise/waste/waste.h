#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "account/billing/bill.h"

// Stranded GPUs and what to do about them, as plain values. What is optional is unknown when
// absent.
namespace gputally::waste {

enum class Kind : std::uint8_t {
  idle,
  low_traffic,
  oversized,
  stalled,
  duplicate_base,
  hollow,
  trespass,
  unowned,
  free,
};
enum class Level : std::uint8_t { low, medium, high };
enum class Role : std::uint8_t { inference, training, notebook };
enum class Engine : std::uint8_t { unknown, vllm, sglang, llama_cpp };

std::string_view name_of(Kind kind);  // As in "low-traffic".
std::string_view name_of(Level level);
std::string_view name_of(Role role);

struct Workload {
  std::string cluster;
  std::string name_space;
  std::string kind;  // "Deployment", "Job"; "Pod" where no owner is known.
  std::string name;
  auto operator<=>(const Workload&) const = default;
};

// The changes that a finding proposes, from which patches are written.

struct ScaleToZero {
  Workload workload;
  int replicas = 1;  // The most that it had.
  Engine engine = Engine::unknown;
  Duration after{};
  bool for_good = false;  // It was not needed once in the window, so it need not wake by itself.
};

struct SetReplicas {
  Workload workload;
  int replicas = 0;
};

struct SetCardsPerPod {
  Workload workload;
  int cards = 0;
};

// Onto a MIG instance, or else a smaller model of card.
struct MoveToSmaller {
  Workload workload;
  std::string mig_profile;
  int instances_per_card = 0;
  std::string model;
  Engine engine = Engine::unknown;
  double memory_fraction = 0;  // For the engine's flag: what it may take of its new home.
};

// One of several workloads on one time-sliced card.
struct ShareCard {
  Workload workload;
  int sharers = 0;
  Engine engine = Engine::unknown;
  double memory_fraction = 0;
};

// One multi-LoRA deployment in place of its members, which go to zero once it serves their
// adapters.
struct Pool {
  std::string base;
  std::vector<Workload> members;
  int replicas = 0;
  int cards_per_replica = 1;
};

using Change =
    std::variant<ScaleToZero, SetReplicas, SetCardsPerPod, MoveToSmaller, ShareCard, Pool>;

struct Finding {
  Kind kind = Kind::idle;
  // For a pool: its base as the name, and a namespace only if its members have one in common. For
  // unowned time: the namespace alone. For free cards: the cluster alone.
  Workload workload;
  std::optional<Role> role;
  std::string owner;  // The team or teams; empty for the platform.
  std::string model;  // Of its cards.

  std::string summary;                // One short line, for a table.
  std::vector<std::string> evidence;  // Sentences with figures and times.
  std::string action;
  Level confidence = Level::low;
  Level risk = Level::low;
  std::string risk_note;
  std::vector<std::string> to_supply;  // Settings that would make it surer.
  std::vector<Change> changes;

  double gpu_hours = 0;  // That it is about, and
  std::optional<Money>
      cost;  // what they cost. Findings may overlap in these two, and in no others.
  double idle_gpu_hours = 0;  // Of an idle finding's runs; zero for every other kind.
  std::optional<Money> idle_cost = Money{};
  Intervals idle_runs;
  std::int64_t gpus_freed = 0;  // Not needed even at the peak.
};

// The window's traffic run against the replicas that the plan leaves.
struct Replay {
  std::string name;  // Of the workload, pool or shared card.
  std::int64_t cards_before = 0;
  std::int64_t cards_after = 0;
  std::int64_t minutes = 0;  // In which its traffic was known.
  std::int64_t minutes_over_capacity = 0;
  double peak_load = 0;  // As a share of the planned capacity.
  // A plan is sized for the peak that it is replayed against. So it is also sized on the first half
  // of the window alone, and the second half is replayed against that.
  std::optional<std::int64_t> holdout_cards;
  std::optional<std::int64_t> holdout_minutes_over_capacity;
};

// What a card is for, in the picture of the nodes.
enum class Use : std::uint8_t {
  kept,     // By a workload that the plan leaves as it is.
  wasted,   // Before: by a workload that the plan changes.
  changed,  // After: by a pool, a shared card or a smaller workload.
  reserve,  // Free now, and needed at the peak.
  free,
};

struct NodePlan {
  std::string cluster;
  std::string name;
  std::string model;
  std::vector<Use> before;  // One for each card, at the end of the window.
  std::vector<Use> after;
  bool freed = false;
};

struct Total {
  double idle_gpu_hours = 0;
  std::optional<Money> idle_cost;  // The findings' sum exactly.
  std::int64_t gpus_freed = 0;     // Likewise.
  std::int64_t nodes_freed = 0;    // After repacking.
  // What those nodes cost in a month. Owned and committed ones count as zero.
  std::optional<Money> cash_saved_per_month;
  std::int64_t nodes_without_cash = 0;  // Of those freed: owned or committed.
  // On held cards, and not needed by their holders even at the peak.
  std::optional<double> stranded_bytes;
  std::optional<double> kilowatt_hours_saved_per_month;  // By the freed cards' measured idle power.
};

struct Settings {
  Duration idle_after = 60 * kMinute;
  double idle_below = 0.01;
  double headroom = 0.2;               // Of planned capacity, left unused at the peak.
  double lora_overhead = 0.15;         // Of a replica's capacity, lost to serving many adapters.
  Duration time_limit = 10 * kSecond;  // For all packing.
};

struct Report {
  billing::Scope scope;
  Settings settings;
  std::int64_t gpus = 0;          // At the end of the window.
  std::vector<Finding> findings;  // The most to gain first.
  Total total;
  std::vector<Replay> replays;
  std::vector<NodePlan> nodes;
  std::vector<Workload> exempt;  // By their label.
  bool whole_fleet = true;       // If not, nothing is known of nodes freed or cash saved.
};

}  // namespace gputally::waste
