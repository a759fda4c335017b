#include <algorithm>
#include <utility>

#include "app/queries/page_parts.h"
#include "app/queries/waste_views.h"
#include "app/queries/waste_words.h"
#include "base/core/spelling.h"
#include "base/render/charts.h"
#include "base/render/numbers.h"
#include "queries_templates.h"

namespace gputally::queries {
namespace {

using render::Fields;
using render::Markup;

// On the bill's page the list is one section of many.
constexpr std::size_t kMostOnBill = 8;
constexpr std::size_t kMostNodesNamed = 40;

Fields::List note_fields(const std::vector<Note>& notes) {
  Fields::List list;
  for (const Note& note : notes) {
    list.push_back({{"term", note.term}, {"meaning", note.meaning}});
  }
  return list;
}

Fields finding_fields(const waste::Report& report, std::size_t index,
                      const FindingPatches& patches) {
  const waste::Finding& finding = report.findings[index];
  std::vector<Note> details = details_of(finding, patches);
  // These two stand in the row itself.
  std::erase_if(
      details, [](const Note& note) { return note.term == "Action" || note.term == "Confidence"; });
  return {{"rank", std::to_string(index + 1)},
          {"kind", std::string(name_of(finding.kind))},
          {"subject", subject_of(finding)},
          {"owner", finding.owner},
          {"summary", finding.summary},
          {"action", finding.action},
          {"cost", render::amount(finding.cost, report.scope.currency.minor_digits)},
          {"freed", render::number(static_cast<double>(finding.gpus_freed), 0)},
          {"frees_any", finding.gpus_freed > 0},
          {"confidence", std::string(name_of(finding.confidence))},
          {"risk", std::string(name_of(finding.risk))},
          {"details", note_fields(details)}};
}

Markup findings_html(const waste::Report& report, const PatchSet& patches, std::size_t most) {
  const std::size_t detailed = std::min(report.findings.size(), most);
  Fields::List rows;
  for (std::size_t index = 0; index < detailed; ++index) {
    rows.push_back(finding_fields(report, index, patches.of(index)));
  }
  Fields fields{{"findings", std::move(rows)}, {"currency", report.scope.currency.code}};
  if (detailed == 0) fields.set("nothing_found", nothing_found_words(report));
  if (detailed < report.findings.size()) {
    const auto others = static_cast<std::int64_t>(report.findings.size() - detailed);
    fields.set("other_count", render::counted(others, "more finding"));
    fields.set("others", render::to_html(findings_table(report, detailed)));
  }
  return render::fill(templates::waste_findings_html, fields);
}

Markup figures_html(const waste::Report& report) {
  return render::fill(
      templates::waste_figures_html,
      {{"facts", facts_html(facts_of(report))}, {"notes", note_fields(side_figures(report))}});
}

std::vector<std::uint8_t> states_of(std::vector<waste::Use> cards) {
  // The plan does not say which card of a node is which, and like colours are easier to count.
  std::ranges::sort(cards);
  std::vector<std::uint8_t> states(cards.size());
  std::ranges::transform(cards, states.begin(), std::to_underlying<waste::Use>);
  return states;
}

Markup nodes_html(const waste::Report& report) {
  if (report.nodes.empty()) return {};
  render::BeforeAfter picture{.before_title = "Now",
                              .after_title = "After the plan",
                              .gone_word = "Freed",
                              // In the order of waste::Use.
                              .states = {{"Left as it is", "medium"},
                                         {"To be changed", "attention"},
                                         {"Pooled, shared or smaller", "high"},
                                         {"Kept for the peak", "low"},
                                         {"Unused", "faint"}}};
  std::vector<std::string> freed;
  for (const waste::NodePlan& node : report.nodes) {
    const std::string name = name_of(waste::Workload{
        .cluster = node.cluster, .name = node.name.empty() ? "(unnamed)" : node.name});
    if (node.freed) freed.push_back(name);
    picture.groups.push_back(
        {name, node.model, states_of(node.before), states_of(node.after), node.freed});
  }
  std::ranges::stable_sort(picture.groups, {}, &render::BeforeAfter::Group::gone);
  picture.before_note = render::counted(std::ssize(report.nodes), "node");
  picture.after_note = render::counted(std::ssize(report.nodes) - std::ssize(freed), "node");
  if (!freed.empty()) picture.after_note += ", " + std::to_string(freed.size()) + " freed";
  return render::fill(templates::waste_nodes_html,
                      {{"picture", render::to_html(picture)},
                       {"freed", freed.empty() ? "" : list_names(freed, kMostNodesNamed)}});
}

}  // namespace

Markup waste_sections(const waste::Report& report) {
  return render::fill(templates::waste_sections_html,
                      {{"figures", figures_html(report)},
                       {"findings", findings_html(report, {}, kMostOnBill)},
                       {"nodes", nodes_html(report)},
                       {"headroom", render::plain(100 * report.settings.headroom, 4)}});
}

std::string waste_page(const waste::Report& report, const PatchSet& patches,
                       const ViewOptions& options) {
  const billing::Scope& scope = report.scope;
  Fields fields{{"notices", notices_html(scope, options)},
                {"window", window_words(scope)},
                {"figures", figures_html(report)},
                {"price_note", scope.price_note},
                {"findings", findings_html(report, patches, kMostDetailed)},
                {"nodes", nodes_html(report)},
                {"replay_words", kReplayWords},
                {"holdout_words", kHoldoutWords},
                {"warnings", warnings_html(scope)},
                {"assumptions", note_fields(assumptions_of(report))},
                {"source", options.source}};
  if (!report.replays.empty()) fields.set("replays", render::to_html(replay_table(report)));
  if (!scope.warnings.empty()) {
    fields.set("warning_count", render::counted(std::ssize(scope.warnings), "warning"));
  }
  const std::string title = options.simulated ? "Simulated GPU waste: " : "GPU waste: ";
  return render::page(title + window_words(scope), render::fill(templates::waste_html, fields));
}

}  // namespace gputally::queries
