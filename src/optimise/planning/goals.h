#pragma once

#include <optional>

#include "optimise/planning/bounds.h"

// What is sought through many attempts. Every task must fit its window.
namespace gputally::planning {

struct Fewest {
  Sizes sizes;
  Placements placements;
  Bound bound;
};

// The fewest cards in all, with no pool below `least`. `known` is any complete schedule.
Fewest fewest_gpus(const Instance& instance, const Sizes& least, Placements known,
                   const Deadline& deadline);

// From a complete schedule, one with a lower sum of ends.
Placements hastened(const Instance& instance, const Sizes& sizes, const Placements& known,
                    const Deadline& deadline);

// The same, but first the last task ends as soon as can be found.
Placements finished_early(const Instance& instance, const Sizes& sizes, Placements known,
                          const Deadline& deadline);

struct Postponed {
  Placements placements;  // Complete, and some end after their deadlines.
  bool smallest = false;
};

// A schedule in which only the `lost` tasks, which are late in any case, end later still.
std::optional<Placements> with_lost_ones_last(const Instance& instance, const Sizes& sizes,
                                              const Group& lost, const Deadline& deadline);

// A schedule that misses few deadlines, and those narrowly. `partial` leaves some tasks out, and
// `suspects` are the jobs whose deadlines are likeliest to help. Nothing if waiting never helps.
std::optional<Postponed> postponed(const Instance& instance, const Sizes& sizes,
                                   const Placements& partial,
                                   const std::vector<std::size_t>& suspects,
                                   const Deadline& deadline);

}  // namespace gputally::planning
