#pragma once

#include <string>
#include <vector>

#include "base/core/calendar.h"

// Where the marks on a chart's axes go.
namespace gputally::render {

// Round values from zero to at least `highest`, evenly spaced.
struct Scale {
  double step = 1;
  int steps = 1;
  int digits = 0;  // The decimals that tell its marks apart.

  [[nodiscard]] double top() const { return step * steps; }
};

Scale scale_for(double highest, int most_steps);

struct Tick {
  Instant time;
  std::string label;
};

// At most `most` round local times in `span`.
std::vector<Tick> time_ticks(Interval span, const Calendar& calendar, int most);

// How far along `span` a time is, from 0 to 1.
double position_in(Interval span, Instant time);

}  // namespace gputally::render
