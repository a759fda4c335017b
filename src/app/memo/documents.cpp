#include <algorithm>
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

render::Markup chart_of(const Pool& pool, const billing::Scope& scope) {
  if (pool.hours.size() < 2) return {};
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
                        .series = {cards, held, needed}},
      timeline);
}

Fields pool_fields(const Pool& pool, const Memo& memo) {
  Fields::List notes;
  for (queries::Note& note : notes_on(pool, memo)) {
    std::erase(note.meaning, '`');
    notes.push_back({{"term", note.term}, {"meaning", note.meaning}});
  }
  return {{"title", pool_title(pool, memo.bill.scope.currency)},
          {"chart", chart_of(pool, memo.bill.scope)},
          {"notes", std::move(notes)}};
}

Fields::List sentence_fields(const std::vector<std::string>& sentences) {
  Fields::List list;
  for (const std::string& sentence : sentences) {
    list.push_back({{"text", sentence}});
  }
  return list;
}

}  // namespace

std::string memo_text(const Memo& memo, const queries::ViewOptions& options) {
  const billing::Scope& scope = memo.bill.scope;
  std::string out = queries::notices_text(scope, options) + queries::facts_text(facts_of(memo));
  out += "\n" + render::wrap(queries::window_words(scope));
  for (const Pool& pool : memo.pools) {
    std::vector<queries::Note> notes = notes_on(pool, memo);
    for (queries::Note& note : notes) {
      note.term.insert(0, "  ");
    }
    out += "\n" + render::wrap(pool_title(pool, scope.currency)) + queries::notes_text(notes);
  }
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
  Fields::List pools;
  for (const Pool& pool : memo.pools) {
    pools.push_back(pool_fields(pool, memo));
  }
  Fields fields{{"notices", queries::notices_html(scope, options)},
                {"window", queries::window_words(scope)},
                {"facts", queries::facts_html(facts_of(memo))},
                {"pools", std::move(pools)},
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
