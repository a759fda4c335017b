#pragma once

#include <string>
#include <vector>

#include "app/queries/view.h"
#include "base/core/calendar.h"
#include "optimise/planning/planning.h"

namespace gputally::plan {

// A question, its answer, and what is needed to show them.
struct Planned {
  planning::Problem problem;
  planning::Plan plan;
  Calendar calendar;
  std::vector<std::string> notes;  // What was assumed.
  queries::ViewOptions view;
};

// Notes and charts are not in CSV, which holds only the schedule.
std::string view(const Planned& planned, queries::Format format);

struct QueueNames {
  std::string queue = "gputally-plan";
  std::string name_space = "default";
};

// Kueue's objects for the plan's cards, as YAML.
std::string kueue_objects(const Planned& planned, const QueueNames& names);

}  // namespace gputally::plan
