#include <fmt/core.h>

#include <algorithm>

#include "app/queries/bill_charts.h"

namespace gputally::queries {
namespace {

using billing::Trend;

// In the order of states_of().
enum State : std::uint8_t { heavy, moderate, light, idle, unmeasured, unheld, unobserved, absent };

// A cell says only that no pod of the bill held the card, which is not always to be free.
const char* unheld_name(const billing::Bill& bill) {
  if (!bill.scope.filter_note.empty()) return "Not held by these pods";
  const bool ownerless =
      std::ranges::count(bill.rows, records::Kind::unattributed, &billing::Row::kind) > 0;
  return ownerless ? "Idle, no known holder" : "Free";
}

std::vector<render::HeatMap::State> states_of(const billing::Bill& bill) {
  return {{"Over 70% busy", "high"},      {"30–70% busy", "medium"},
          {"5–30% busy", "low"},          {"Held but idle", "attention"},
          {"Held, not measured", "grey"}, {unheld_name(bill), "faint"},
          {"Not observed", "hatched"},    {"Not in the fleet", "empty"}};
}

bool is_observed(const Trend::Cell& cell) {
  return cell.observed >= 0.5;
}

State state_of(const Trend::Cell& cell) {
  if (cell.busy > 0.7) return heavy;
  if (cell.busy >= 0.3) return moderate;
  if (cell.busy >= 0.05) return light;
  if (cell.held <= 0) return unheld;
  return cell.busy ? idle : unmeasured;
}

// For each step, what it means that a card was not observed. Where the source was running and no
// time is billed as unknown, the card was not there at all.
std::vector<State> silences_of(const billing::Bill& bill) {
  const Trend& trend = *bill.trend;
  const auto unknown = std::ranges::find(trend.bands, records::Kind::unknown, &Trend::Band::kind);
  std::vector<State> silences;
  for (std::size_t step = 0; step < trend.steps.size(); ++step) {
    const bool billed_unknown = unknown != trend.bands.end() && unknown->gpu_hours[step] > 0;
    const bool uncovered = !clipped(bill.scope.uncovered, trend.steps[step].interval).empty();
    silences.push_back(billed_unknown || uncovered ? unobserved : absent);
  }
  return silences;
}

void add_card(render::HeatMap& map, const std::string& node, const Trend::CardStrip& card,
              std::vector<std::uint8_t> states) {
  if (map.groups.empty() || map.groups.back().name != node) {
    map.groups.push_back({.name = node, .note = card.model});
  }
  render::HeatMap::Group& group = map.groups.back();
  if (group.note != card.model) group.note = "several models";
  group.strips.push_back({fmt::format("{}, card {}", node, card.card), std::move(states)});
}

}  // namespace

render::Markup card_map(const billing::Bill& bill) {
  if (!has_trend(bill)) return {};
  const std::vector<Trend::CardStrip>& cards = bill.trend->cards;
  const bool several_clusters = !cards.empty() && cards.front().cluster != cards.back().cluster;
  const std::vector<State> silences = silences_of(bill);
  render::HeatMap map{.states = states_of(bill)};
  for (const Trend::CardStrip& card : cards) {
    // Cards inferred for a few minutes of an outage would each add an empty strip.
    if (std::ranges::none_of(card.cells, is_observed)) continue;
    std::vector<std::uint8_t> states(card.cells.size());
    for (std::size_t step = 0; step < card.cells.size(); ++step) {
      states[step] = is_observed(card.cells[step]) ? state_of(card.cells[step]) : silences[step];
    }
    const std::string node = card.node.empty() ? "unnamed node" : card.node;
    add_card(map, several_clusters ? card.cluster + "/" + node : node, card, std::move(states));
  }
  return render::to_html(map, timeline_of(bill));
}

}  // namespace gputally::queries
