#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "app/queries/explanation_views.h"
#include "app/queries/figures_text.h"
#include "app/queries/figures_words.h"
#include "base/render/numbers.h"
#include "base/render/table.h"
#include "queries_templates.h"

namespace gputally::queries {
namespace {

using billing::Stretch;
using render::Table;

// Enough to check a cost by multiplying.
constexpr int kShownPriceDigits = 4;
constexpr int kShownHourDigits = 3;
constexpr std::size_t kMostStretchesOnAPage = 200;

std::string pod_words(const records::Line& line) {
  if (!line.pod) return std::string(records::name_of(line.kind));
  std::string text = line.pod->name_space + "/" + line.pod->name;
  if (line.pod->workload_kind != "Pod" && !line.pod->workload_name.empty()) {
    text += fmt::format(" of {} {}", line.pod->workload_kind, line.pod->workload_name);
  }
  return text;
}

std::string place_words(const records::Line& line) {
  const records::Card& card = *line.card;
  std::string text = card.uuid.empty() ? fmt::format("inferred card {}", card.ordinal)
                                       : "card " + (card.index.empty() ? card.uuid : card.index);
  if (!line.node->name.empty()) text += " on " + line.node->name;
  if (line.node->cluster != "default") text += " in " + line.node->cluster;
  return text;
}

std::string card_words(const records::Line& line) {
  const records::Card& card = *line.card;
  std::string text = place_words(line);
  if (!card.model.empty()) text += ", " + card.model;
  if (!line.mig_profile.empty()) text += ", MIG " + line.mig_profile;
  if (!card.index.empty() && !card.uuid.empty()) text += ", " + card.uuid;
  return text;
}

// What stretches must have in common to be listed under one heading.
std::vector<std::string> heading_of(const Stretch& stretch) {
  const bool trespass = stretch.line->kind == records::Kind::trespass;
  return {fmt::format("{}, team {}", pod_words(*stretch.line), stretch.team),
          (trespass ? "trespassed on " : "held ") + card_words(*stretch.line)};
}

std::string shown_price(const Stretch& stretch, const Currency& currency) {
  if (!stretch.price) return std::string(render::kUnknown);
  return price_decimal(*stretch.price, currency, kShownPriceDigits);
}

Table::Row row_of(const Stretch& stretch, const billing::Scope& scope) {
  const records::Line& line = *stretch.line;
  return {{scope.snapshot ? "snapshot" : scope.calendar.format(stretch.interval.start, "%m-%d %R"),
           scope.snapshot ? "" : scope.calendar.format(stretch.interval.end, "%m-%d %R"),
           std::string(records::name_of(line.evidence)), std::string(records::name_of(line.rule)),
           render::percent(stretch.share, 1), hours_of(stretch.figures, kShownHourDigits),
           shown_price(stretch, scope.currency),
           render::amount(stretch.figures.cost, scope.currency.minor_digits)}};
}

std::vector<Table::Column> columns_of(const billing::Scope& scope) {
  using enum Table::Content;
  return {{"From", fixed},     {"To", fixed},
          {"Evidence", fixed}, {"Rule", fixed},
          {"Share", number},   {"GPU-hours", number},
          {"Price", number},   {"Cost " + scope.currency.code, number}};
}

// The names of pods and cards go in headings, where they need no shortening.
std::string stretches_text(const billing::Explanation& explanation) {
  Table table{.columns = columns_of(explanation.scope)};
  for (const Stretch& stretch : explanation.stretches) {
    table.rows.push_back(row_of(stretch, explanation.scope));
    table.rows.back().heading = heading_of(stretch);
  }
  const billing::Figures& total = explanation.total;
  table.rows.push_back({{"Total", "", "", "", "", hours_of(total, kShownHourDigits), "",
                         render::amount(total.cost, explanation.scope.currency.minor_digits)},
                        Table::Style::total});
  return render::to_text(table);
}

// Each of the notes that `note_of` gives for the stretches, once.
template <class NoteOf>
std::vector<Note> distinct_notes(std::span<const Stretch> stretches, NoteOf note_of) {
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<Note> notes;
  for (const Stretch& stretch : stretches) {
    Note note = note_of(stretch);
    if (note.meaning.empty() || !seen.emplace(note.term, note.meaning).second) continue;
    notes.push_back(std::move(note));
  }
  return notes;
}

Note evidence_note(const Stretch& stretch) {
  constexpr const char* kMeanings[] = {
      "", "The node's agent saw the assignment or the pod's processes.",
      "dcgm-exporter names the pod on this card.",
      "kube-state-metrics shows the pod's request on this node."};
  const records::Evidence evidence = stretch.line->evidence;
  return {std::string(records::name_of(evidence)), kMeanings[static_cast<std::size_t>(evidence)]};
}

Note rule_note(const Stretch& stretch) {
  return {std::string(records::name_of(stretch.line->rule)),
          std::string(records::explanation_of(stretch.line->rule))};
}

Note team_note(const Stretch& stretch) {
  return {stretch.team, stretch.team_reason};
}

struct Reasons {
  std::string title;
  std::vector<Note> notes;
};

std::vector<Reasons> reasons_of(const billing::Explanation& explanation) {
  const Currency& currency = explanation.scope.currency;
  const auto price_note = [&](const Stretch& stretch) {
    return Note{shown_price(stretch, currency), stretch.price_reason};
  };
  const auto& stretches = explanation.stretches;
  std::vector<Reasons> all = {{"Evidence", distinct_notes(stretches, evidence_note)},
                              {"Rules", distinct_notes(stretches, rule_note)},
                              {"Teams", distinct_notes(stretches, team_note)},
                              {fmt::format("Prices, in {} per GPU-hour", currency.code),
                               distinct_notes(stretches, price_note)}};
  std::erase_if(all, [](const Reasons& reasons) { return reasons.notes.empty(); });
  return all;
}

Table latest_stretches(const billing::Explanation& explanation) {
  std::vector<const Stretch*> latest;
  latest.reserve(explanation.stretches.size());
  for (const Stretch& stretch : explanation.stretches) {
    latest.push_back(&stretch);
  }
  std::ranges::stable_sort(latest, std::greater(),
                           [](const Stretch* stretch) { return stretch->interval.end; });
  latest.resize(std::min(latest.size(), kMostStretchesOnAPage));

  Table table{.columns = columns_of(explanation.scope)};
  table.columns.insert(table.columns.begin(), {{"Pod"}, {"Card"}});
  for (const Stretch* stretch : latest) {
    const records::Line& line = *stretch->line;
    const bool trespass = line.kind == records::Kind::trespass;
    std::vector<std::string>& cells =
        table.rows.emplace_back(row_of(*stretch, explanation.scope)).cells;
    cells.insert(cells.begin(),
                 {line.pod->name, (trespass ? "trespassed on " : "") + place_words(line)});
  }
  return table;
}

std::string summary_text(const billing::Explanation& explanation) {
  const billing::Figures& total = explanation.total;
  const billing::Scope& scope = explanation.scope;
  const std::string cost = total.cost ? render::amount(total.cost, scope.currency) : "cost unknown";
  return render::wrap(fmt::format("{}: {} for {} GPU-hours", explanation.subject, cost,
                                  render::number(total.gpu_hours, kShownHourDigits))) +
         render::wrap(
             fmt::format("{}, basis {}", window_words(scope), records::name_of(scope.basis)));
}

}  // namespace

std::string explanation_text(const billing::Explanation& explanation, const ViewOptions& options) {
  const billing::Scope& scope = explanation.scope;
  const auto& stretches = explanation.stretches;
  std::string out = notices_text(scope, options) + summary_text(explanation);
  if (stretches.empty()) return out + "\nIt held no card in this window.\n";

  out += "\n" + stretches_text(explanation) + "\n";
  out +=
      "GPU-hours are share times time. Cost is GPU-hours times price, plus energy where priced.\n";
  if (explanation.total.estimated_gpu_hours > 0) out += "≈ marks an estimate.\n";
  for (auto& [title, notes] : reasons_of(explanation)) {
    for (Note& note : notes) {
      note.term.insert(0, "  ");
    }
    out += fmt::format("\n{}\n{}", title, notes_text(notes));
  }
  if (!scope.price_note.empty()) out += "\n" + render::wrap(scope.price_note);
  return out;
}

render::Markup explanation_section(const billing::Explanation& explanation) {
  using render::Fields;
  Fields::List reasons;
  for (const auto& [title, notes] : reasons_of(explanation)) {
    Fields::List terms;
    for (const Note& note : notes) {
      terms.push_back({{"term", note.term}, {"meaning", note.meaning}});
    }
    reasons.push_back({{"title", title}, {"notes", std::move(terms)}});
  }
  Fields fields{{"table", render::to_html(latest_stretches(explanation))},
                {"reasons", std::move(reasons)}};
  if (explanation.stretches.size() > kMostStretchesOnAPage) {
    fields.set("all", render::number(static_cast<double>(explanation.stretches.size()), 0));
  }
  return render::fill(templates::explanation_html, fields);
}

}  // namespace gputally::queries
