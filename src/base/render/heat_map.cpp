#include <fmt/core.h>

#include <algorithm>

#include "base/render/chart_parts.h"
#include "base/render/numbers.h"
#include "render_templates.h"

namespace gputally::render {
namespace {

// Few strips are drawn thick and many thin, to keep the whole near this many pixels.
constexpr std::size_t kPreferredHeight = 420;
constexpr std::size_t kThinnestStrip = 5;
constexpr std::size_t kThickestStrip = 22;

// Everything that a strip has in one state. One shape for it all, with equal neighbours joined,
// takes a tenth of the bytes of a rectangle for each step.
struct Runs {
  std::string path;
  Duration length{};
};

std::vector<Runs> runs_of(const HeatMap::Strip& strip, std::size_t states, const Timeline& timeline,
                          double y) {
  std::vector<Runs> all(states);
  for (std::size_t step = 0; step < strip.states.size(); ++step) {
    const std::uint8_t state = strip.states[step];
    const Interval interval = timeline.steps[step];
    Runs& runs = all[state];
    runs.length += interval.length();
    if (step == 0 || strip.states[step - 1] != state) {
      runs.path += fmt::format("M{} {}", x_of(timeline, interval.start), y);
    }
    if (step + 1 == strip.states.size() || strip.states[step + 1] != state) {
      runs.path += "H" + x_of(timeline, interval.end);
    }
  }
  return all;
}

// The height of the middle of a strip, whose edges then fall on whole pixels.
double middle_of(std::size_t row, std::size_t strip_height) {
  return static_cast<double>(row * strip_height) + static_cast<double>(strip_height - 1) / 2;
}

Fields::List strips_of(const HeatMap& map, const HeatMap::Group& group, const Timeline& timeline,
                       std::size_t strip_height) {
  Fields::List shapes;
  for (std::size_t row = 0; row < group.strips.size(); ++row) {
    const HeatMap::Strip& strip = group.strips[row];
    const std::vector<Runs> all =
        runs_of(strip, map.states.size(), timeline, middle_of(row, strip_height));
    for (std::size_t state = 0; state < all.size(); ++state) {
      if (all[state].path.empty()) continue;
      const double share = in_hours(all[state].length) / in_hours(timeline.span().length());
      shapes.push_back({{"colour", map.states[state].colour},
                        {"path", all[state].path},
                        {"text", fmt::format("{}\n{}: {} of the time", strip.name,
                                             map.states[state].name, percent(share))}});
    }
  }
  return shapes;
}

// With a single step there is no time to draw, so a group's strips become tiles side by side.
Fields::List tiles_of(const HeatMap& map, const HeatMap::Group& group) {
  Fields::List tiles;
  for (const HeatMap::Strip& strip : group.strips) {
    const HeatMap::State& state = map.states[strip.states.front()];
    tiles.push_back({{"colour", state.colour}, {"text", strip.name + "\n" + state.name}});
  }
  return tiles;
}

bool is_used(const HeatMap& map, std::size_t state) {
  for (const HeatMap::Group& group : map.groups) {
    for (const HeatMap::Strip& strip : group.strips) {
      if (std::ranges::find(strip.states, state) != strip.states.end()) return true;
    }
  }
  return false;
}

Markup legend_of(const HeatMap& map) {
  Fields::List entries;
  for (std::size_t state = 0; state < map.states.size(); ++state) {
    if (!is_used(map, state)) continue;
    entries.push_back({{"name", map.states[state].name}, {"colour", map.states[state].colour}});
  }
  return legend(std::move(entries));
}

}  // namespace

Markup to_html(const HeatMap& map, const Timeline& timeline) {
  std::size_t strips = 0;
  for (const HeatMap::Group& group : map.groups) {
    strips += group.strips.size();
  }
  if (strips == 0) return {};
  const std::size_t strip_height =
      std::clamp(kPreferredHeight / strips, kThinnestStrip, kThickestStrip);
  const bool over_time = timeline.steps.size() > 1;
  Fields::List groups;
  for (const HeatMap::Group& group : map.groups) {
    groups.push_back({{"name", group.name},
                      {"note", group.note},
                      {"height", std::to_string(group.strips.size() * strip_height)},
                      {"shapes", over_time ? strips_of(map, group, timeline, strip_height)
                                           : tiles_of(map, group)}});
  }
  return fill(over_time ? templates::heat_map_html : templates::tile_map_html,
              {{"groups", std::move(groups)},
               {"plot_width", plain(kPlotWidth, 0)},
               {"thickness", std::to_string(strip_height - 1)},
               {"time_axis", time_axis(timeline, 8)},
               {"legend", legend_of(map)}});
}

}  // namespace gputally::render
