#include <fmt/core.h>

#include <algorithm>

#include "base/render/chart_parts.h"
#include "render_templates.h"

namespace gputally::render {
namespace {

using Group = BeforeAfter::Group;

// Past this many groups, their names are only in tooltips.
constexpr std::size_t kMostNamed = 24;

Fields group_fields(const BeforeAfter& picture, const Group& group, bool after) {
  const std::vector<std::uint8_t>& states = after ? group.after : group.before;
  const bool gone = after && group.gone;
  std::string description = group.name + "\n" + group.note;
  if (gone) description += "\n" + picture.gone_word;
  for (std::size_t state = 0; state < picture.states.size() && !gone; ++state) {
    const auto count = std::ranges::count(states, state);
    if (count > 0) description += fmt::format("\n{}: {}", picture.states[state].name, count);
  }
  Fields::List tiles;
  for (const std::uint8_t state : states) {
    tiles.push_back({{"colour", gone ? "gain" : picture.states.at(state).colour}});
  }
  return {{"name", group.name},
          {"note", group.note},
          {"description", description},
          {"gone", gone},
          {"tiles", std::move(tiles)}};
}

Fields side_fields(const BeforeAfter& picture, bool after) {
  Fields::List groups;
  for (const Group& group : picture.groups) {
    groups.push_back(group_fields(picture, group, after));
  }
  return {{"title", after ? picture.after_title : picture.before_title},
          {"total", after ? picture.after_note : picture.before_note},
          {"groups", std::move(groups)}};
}

// Only what is drawn.
Markup legend_of(const BeforeAfter& picture) {
  Fields::List entries;
  for (std::size_t state = 0; state < picture.states.size(); ++state) {
    const auto shows = [&](const Group& group) {
      return std::ranges::count(group.before, state) > 0 ||
             (!group.gone && std::ranges::count(group.after, state) > 0);
    };
    if (std::ranges::none_of(picture.groups, shows)) continue;
    entries.push_back(
        {{"name", picture.states[state].name}, {"colour", picture.states[state].colour}});
  }
  if (std::ranges::any_of(picture.groups, &Group::gone)) {
    entries.push_back({{"name", picture.gone_word}, {"colour", "gain"}});
  }
  return legend(std::move(entries));
}

}  // namespace

Markup to_html(const BeforeAfter& picture) {
  return fill(templates::before_after_html,
              {{"legend", legend_of(picture)},
               {"dense", picture.groups.size() > kMostNamed},
               {"gone_word", picture.gone_word},
               {"sides", Fields::List{side_fields(picture, false), side_fields(picture, true)}}});
}

}  // namespace gputally::render
