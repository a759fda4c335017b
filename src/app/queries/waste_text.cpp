#include <fmt/core.h>

#include <algorithm>

#include "app/queries/waste_views.h"
#include "app/queries/waste_words.h"

namespace gputally::queries {
namespace {

std::string finding_text(std::size_t rank, const waste::Finding& finding,
                         const FindingPatches& patches) {
  std::vector<Note> notes = details_of(finding, patches);
  if (!finding.owner.empty()) notes.insert(notes.begin(), {"Owner", finding.owner});
  for (Note& note : notes) {
    note.term.insert(0, "   ");
  }
  const std::string title =
      fmt::format("{} {}: {}", name_of(finding.kind), subject_of(finding), finding.summary);
  return render::wrap(title, fmt::format("{}. ", rank)) + notes_text(notes);
}

std::string findings_text(const waste::Report& report, const PatchSet& patches) {
  if (report.findings.empty()) return render::wrap(nothing_found_words(report));
  std::string out = render::to_text(findings_table(report));
  const std::size_t detailed = std::min(report.findings.size(), kMostDetailed);
  for (std::size_t index = 0; index < detailed; ++index) {
    out += "\n" + finding_text(index + 1, report.findings[index], patches.of(index));
  }
  if (detailed < report.findings.size()) {
    out += fmt::format("\nThese are the top {} of {}. --format json has the evidence of all.\n",
                       detailed, report.findings.size());
  }
  return out;
}

std::string replay_text(const waste::Report& report) {
  if (report.replays.empty()) return {};
  return "\n" + render::to_text(replay_table(report)) + "\n" +
         render::wrap(fmt::format("{} {}", kReplayWords, kHoldoutWords));
}

}  // namespace

std::string waste_text(const waste::Report& report, const PatchSet& patches,
                       const ViewOptions& options) {
  std::string out = notices_text(report.scope, options) + facts_text(facts_of(report));
  out += "\n" + notes_text(side_figures(report)) + "\n";
  out += render::wrap(window_words(report.scope)) + "\n" + findings_text(report, patches);
  return out + "\n" + notes_text(assumptions_of(report)) + replay_text(report);
}

}  // namespace gputally::queries
