#include "app/queries/figures_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "app/queries/figures_words.h"
#include "base/render/layout.h"

namespace gputally::queries {

std::string notices_text(const billing::Scope& scope, const ViewOptions& options,
                         const std::vector<Notice>& more) {
  std::vector<Notice> notices = notices_of(scope, options);
  notices.insert(notices.end(), more.begin(), more.end());
  std::string out;
  for (Notice& notice : notices) {
    std::ranges::transform(notice.title, notice.title.begin(),
                           [](unsigned char letter) { return std::toupper(letter); });
    out += render::wrap(notice.text, notice.title + ": ");
  }
  return out.empty() ? out : out + "\n";
}

std::string notes_text(const std::vector<Note>& notes) {
  constexpr std::size_t kWidestTerm = 30;
  std::size_t width = 0;
  for (const Note& note : notes) {
    width = std::max(width, render::display_width(render::shortened(note.term, kWidestTerm)));
  }
  std::string out;
  for (const Note& note : notes) {
    std::string lead = render::shortened(note.term, kWidestTerm);
    lead.append(width + 2 - render::display_width(lead), ' ');
    out += render::wrap(note.meaning, lead);
  }
  return out;
}

std::string facts_text(const std::vector<Fact>& facts) {
  std::vector<Note> lines;
  for (const Fact& fact : facts) {
    const std::string value = fact.unit.empty() ? fact.value : fact.value + " " + fact.unit;
    const std::string detail = fact.detail.empty() ? "" : " (" + fact.detail + ")";
    lines.push_back({fact.name, fmt::format("{} {}{}", value, fact.meaning, detail)});
  }
  return notes_text(lines);
}

}  // namespace gputally::queries
