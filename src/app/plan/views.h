#pragma once

#include "app/plan/planned.h"
#include "base/render/gantt.h"
#include "base/render/table.h"

// The formats behind `view`, and what they share.
namespace gputally::plan {

std::string json_of(const Planned& planned);
std::string page_of(const Planned& planned);

// What is drawn: the plan's schedule, or else that of a remedy. Null if there is neither.
struct Drawn {
  const planning::Schedule* schedule = nullptr;
  std::string title;
  std::vector<int> gpus;  // Of each pool.
};

Drawn drawn_of(const Planned& planned);

// Past `most` jobs it keeps those that are late or in the proof, or else the first to start.
render::Gantt gantt_of(const Planned& planned, const planning::Schedule& schedule,
                       std::size_t most);

// The most cards that the jobs hold in each step.
std::vector<int> peaks_of(const Planned& planned, const planning::Schedule& schedule,
                          const std::vector<Interval>& steps);

}  // namespace gputally::plan
