#pragma once

#include <string>

#include "account/billing/bill.h"
#include "base/render/charts.h"

// A bill's charts. Each is empty where the bill has nothing to draw it from, and a bill of a single
// step gets bars in place of a time axis.
namespace gputally::queries {

bool has_trend(const billing::Bill& bill);
render::Timeline timeline_of(const billing::Bill& bill);

struct TeamChart {
  render::Markup chart;
  std::string measure;  // A sentence on what its values are.
};

TeamChart team_chart(const billing::Bill& bill);
render::Markup held_and_busy_chart(const billing::Bill& bill);
render::Markup signal_chart(const billing::Bill& bill, records::Signal signal,
                            const std::string& name);
render::Markup card_map(const billing::Bill& bill);

}  // namespace gputally::queries
