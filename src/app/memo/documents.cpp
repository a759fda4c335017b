#include <algorithm>
#include <ranges>
#include <span>

#include "app/memo/views.h"
#include "app/memo/words.h"
#include "app/queries/page_parts.h"
#include "base/render/charts.h"
#include "base/render/numbers.h"
#include "memo_templates.h"

// The memo for people: in a terminal, and as a page.
namespace gputally::memo {
namespace {

using capacity::Memo;
using capacity::Pool;
using render::Fields;

constexpr std::size_t kMostSteps = 200;
constexpr std::size_t kMostCharts = 3;  // One row.

render::Markup chart_of(const Pool& pool, const billing::Scope& scope) {
  const std::size_t hours_in_step = (pool.hours.size() + kMostSteps - 1) / kMostSteps;
  render::Timeline timeline{.calendar = scope.calendar, .gaps = scope.uncovered};
  render::Series cards{"Cards", "faint"};
  render::Series held{"Held", "low"};
  render::Series needed{pool.batch ? "Needed, batch jobs aside" : "Needed", "high"};
  for (std::size_t first = 0; first < pool.hours.size(); first += hours_in_step) {
    const auto hours =
        std::span(pool.hours).subspan(first, std::min(hours_in_step, pool.hours.size() - first));
    timeline.steps.push_back(
        Interval{hours.front().start, hours.back().start + kHour}.clipped(scope.window));
    cards.values.emplace_back(pool.cards);
    held.values.emplace_back(std::ranges::max(hours, {}, &capacity::Hour::held).held);
    needed.values.emplace_back(std::ranges::max(hours, {}, &capacity::Hour::needed).needed);
  }
  return render::to_html(
      render::AreaChart{.description = "The most cards held and needed over time",
                        .series = {cards, held, needed},
                        .small = true},
      timeline);
}

Fields::List chart_fields(const Memo& memo) {
  Fields::List charts;
  for (const Pool* pool : pools_shown(memo)) {
    if (pool->hours.size() < 2 || charts.size() == kMostCharts) continue;
    charts.push_back({{"name", pool->name()}, {"chart", chart_of(*pool, memo.bill.scope)}});
  }
  return charts;
}

// Commands stand between backticks.
Fields::List parts_of(std::string_view text) {
  Fields::List parts;
  for (const auto part : std::views::split(text, '`')) {
    parts.push_back(
        {{"text", std::string(part.begin(), part.end())}, {"code", parts.size() % 2 == 1}});
  }
  return parts;
}

Fields::List note_fields(const Memo& memo) {
  Fields::List notes;
  for (const queries::Note& note : notes_on(memo)) {
    notes.push_back({{"term", note.term}, {"parts", parts_of(note.meaning)}});
  }
  return notes;
}

Fields::List sentence_fields(const std::vector<std::string>& sentences) {
  Fields::List list;
  for (const std::string& sentence : sentences) {
    list.push_back({{"parts", parts_of(sentence)}});
  }
  return list;
}

}  // namespace

std::string memo_text(const Memo& memo, const queries::ViewOptions& options) {
  const billing::Scope& scope = memo.bill.scope;
  std::string out = queries::notices_text(scope, options) + queries::facts_text(facts_of(memo));
  out += "\n" + render::wrap(queries::window_words(scope));
  out += "\n" + render::to_text(pools_table(memo)) + "\n" + queries::notes_text(notes_on(memo));
  if (const render::Table services = services_table(memo); !services.rows.empty()) {
    out += "\n" + render::to_text(services);
  }
  out += "\n";
  for (const std::string& reason : reasons_of(memo)) {
    out += render::wrap(reason);
  }
  for (const std::string& step : memo.verdict.to_measure) {
    out += render::wrap(step, "- ");
  }
  return out + "\n" + render::wrap(conclusion_of(memo));
}

std::string memo_page(const Memo& memo, const queries::ViewOptions& options) {
  const billing::Scope& scope = memo.bill.scope;
  const Fields::List charts = chart_fields(memo);
  Fields fields{
      {"notices", queries::notices_html(scope, options)},
      {"window", queries::window_words(scope)},
      {"facts", queries::facts_html(facts_of(memo))},
      {"pools", render::to_html(pools_table(memo))},
      {"has_charts", !charts.empty()},
      {"charts", charts},
      {"has_jobs",
       std::ranges::any_of(memo.pools, [](const Pool& pool) { return pool.batch.has_value(); })},
      {"notes", note_fields(memo)},
      {"headroom", render::plain(100 * memo.settings.headroom, 4)},
      {"reasons", sentence_fields(reasons_of(memo))},
      {"to_measure", sentence_fields(memo.verdict.to_measure)},
      {"conclusion", conclusion_of(memo)},
      {"warnings", queries::warnings_html(scope)},
      {"source", options.source}};
  if (const render::Table services = services_table(memo); !services.rows.empty()) {
    fields.set("services", render::to_html(services));
  }
  const std::string title = options.simulated ? "Simulated GPU capacity: " : "GPU capacity: ";
  return render::page(title + conclusion_of(memo), render::fill(templates::memo_html, fields));
}

}  // namespace gputally::memo
