#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "optimise/planning/fleet.h"

namespace gputally::planning {

// Effort is counted in placements of a task and not in time, so that a search can be repeated.
using Effort = std::int64_t;

// Keeps a valid schedule from which some tasks may be left out, and improves it piece by piece.
//
// A round lifts the tasks around one trouble spot and puts them back many times, each at its
// earliest place, in an order in which those that found no place move up. The rest stay as they
// are, so a round costs the same in a plan of any length.
class LocalSearch {
 public:
  // `fleet` must outlive this.
  LocalSearch(const Fleet& fleet, std::uint64_t seed);

  // One of these two comes first. Tasks with lower ranks are placed sooner.
  void place_by_rank(std::vector<Time> ranks, const Deadline& deadline);
  void adopt(const Placements& placements);

  // Looks for room for the tasks that are left out.
  void repair(Effort effort, const Deadline& deadline);
  // Lowers the sum of the ends of a complete schedule.
  void hasten(Effort effort, const Deadline& deadline);

  [[nodiscard]] bool complete() const { return left_out_.empty(); }
  [[nodiscard]] const Group& left_out() const { return left_out_; }
  [[nodiscard]] const Placements& placements() const { return placements_; }
  // A task that is left out, and up to `count` in all of those in its way.
  [[nodiscard]] Group trouble_spot(std::size_t count);

 private:
  struct Cost {
    std::int64_t left_out = 0;
    std::int64_t pieces = 0;
    __int128 ends = 0;
    auto operator<=>(const Cost&) const = default;
  };

  [[nodiscard]] std::size_t below(std::size_t count) { return random_() % count; }
  [[nodiscard]] Group around(std::size_t centre, std::size_t count);
  [[nodiscard]] std::size_t some_group_size();
  [[nodiscard]] Cost cost_of(const Group& group) const;
  [[nodiscard]] Taste some_taste();
  [[nodiscard]] Span delayed(std::size_t task, Span window);
  void sort_by_rank(Group& group);
  void place(Room& room, const Group& order, bool varied);
  void promote(Group& order);
  Effort rearrange(const Group& group, const Deadline& deadline);
  void list_left_out();

  const Fleet& fleet_;
  const std::vector<Task>& tasks_;
  std::mt19937_64 random_;
  Room room_;
  Placements placements_;
  Group left_out_;
  bool hastening_ = false;
  // Grows while a task stays out, until leaving others out in its place is the better choice.
  std::vector<std::int64_t> weights_;
  std::vector<Time> ranks_;
  bool has_dependencies_ = false;
  bool has_interruptions_ = false;
  bool has_choices_ = false;  // Of pool or of pieces.
};

}  // namespace gputally::planning
