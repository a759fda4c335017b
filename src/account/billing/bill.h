#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "account/records/usage.h"
#include "base/core/calendar.h"
#include "base/core/money.h"

// A finished bill, as plain values. Whatever is optional here is unknown when absent, never zero.
namespace gputally::billing {

// What is said of the whole window, by a bill and by an explanation alike.
struct Scope {
  Interval window;
  Calendar calendar;
  bool snapshot = false;  // One moment, billed as an hour at that rate.
  double covered = 0;     // The share of the window in which the source had any sample standing.
  Intervals uncovered;
  Currency currency;
  records::Basis basis = records::Basis::memory;
  std::string price_note;   // Where prices came from, if the reader should know: list prices.
  std::string filter_note;  // What was left out, as in "namespace search"; empty for everything.
  std::vector<std::string> warnings;  // Each a cause, its effect on the bill and the next step.

  // Below this, the bill must not pass for the whole window's.
  [[nodiscard]] bool complete() const { return covered >= 0.99; }
};

// Means weighted by GPU time. Power is in watts per card; the rest are fractions.
using Activity = records::PerSignal<std::optional<double>>;

struct Figures {
  double gpu_hours = 0;
  double estimated_gpu_hours = 0;
  std::optional<double> busy_gpu_hours;
  Activity
      activity{};  // A row's covers only the time in which it had a card or instance to itself.
  std::optional<double> kilowatt_hours;
  std::optional<Money> cost;  // Rounded to the currency's minor unit.
};

struct Row {
  records::Kind kind = records::Kind::unknown;
  // One for each of Bill::by. Absent where the field does not apply, as a pod does not to free
  // time.
  std::vector<std::optional<std::string>> key;
  Figures figures;
};

// Cost, hours and activity over time.
struct Trend {
  struct Band {
    records::Kind kind = records::Kind::unknown;
    std::string team;               // For held and trespass; empty for the platform's lines.
    std::vector<double> gpu_hours;  // For each step.
    std::vector<double> cost;       // For each step, of priced cards, for drawing only.
  };
  struct Step {
    Interval interval;
    double gpu_hours = 0;
    double held_gpu_hours = 0;
    std::optional<double> busy_gpu_hours;
    Activity activity{};
  };
  struct Cell {
    double observed = 0;  // The share of the step in which the card existed and was not unknown.
    double held = 0;      // Of the time in which it existed.
    std::optional<double> busy;
  };
  struct CardStrip {
    std::string cluster;
    std::string node;
    std::string card;  // Its index on the node where known.
    std::string model;
    std::vector<Cell> cells;  // For each step.
  };

  std::vector<Step> steps;
  std::vector<Band> bands;       // Teams by falling cost, then the platform's lines.
  std::vector<CardStrip> cards;  // By cluster, node and index.
  std::size_t cards_left_out = 0;
};

struct Bill {
  Scope scope;
  std::vector<std::string> by;  // As --by spells them: "team", "label:app".
  std::int64_t gpus = 0;
  Figures total;
  double held_gpu_hours = 0;
  std::optional<Money> held_cost;  // The sum of the held and trespass rows.
  bool has_prices = false;         // Whether any price was given at all.
  // Held rows by falling cost, then the platform's lines. Their costs sum exactly to the total's.
  std::vector<Row> rows;
  std::optional<Trend> trend;  // Only when asked for.
};

// An unbroken stretch in which one pod had one card by one rule at one price.
struct Stretch {
  records::LineRef line;
  Interval interval;
  std::string team;
  std::string team_reason;     // The rule that chose the team.
  double share = 0;            // The mean share of the card.
  std::optional<Money> price;  // Per GPU-hour, not rounded.
  std::string price_reason;    // Where that price was set, and how it was derived.
  Figures figures;
};

struct Explanation {
  Scope scope;
  std::string subject;             // "search" or "search/ranker-0".
  std::vector<Stretch> stretches;  // By pod and start. Their costs sum exactly to the total's.
  Figures total;
};

}  // namespace gputally::billing
