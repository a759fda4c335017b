#include "app/queries/bill_charts.h"
#include "app/queries/bill_views.h"
#include "app/queries/figures_words.h"
#include "app/queries/page_parts.h"
#include "base/render/numbers.h"
#include "queries_templates.h"

namespace gputally::queries {
namespace {

using records::Signal;
using render::Fields;

// Past this many rows of one kind, the rest are summed and the whole table is folded away below.
constexpr std::size_t kMostRows = 20;

struct SignalWords {
  const char* name;
  const char* meaning;
};

constexpr records::PerSignal<SignalWords> kSignalWords{{{
    {"Busy", "Time in which any kernel ran."},
    {"SM activity", "How many of the card’s processors had work."},
    {"Tensor activity", "Time in which its matrix units ran."},
    {"Memory bandwidth", "Time in which data moved to or from memory."},
    {"Memory in use", "The part of the card’s memory that was taken."},
    {"Power", "The draw of one card."},
}}};

constexpr records::PerBasis<const char*> kBasisWords{{
    "Split by the memory that each pod has, or by its replicas where that is not known.",
    "Split by replicas, and under MIG by compute slices.",
    "Split by memory or by replicas, whichever is larger for each pod.",
}};

Fields::List team_fields(const billing::Bill& bill) {
  const TeamChart teams = team_chart(bill);
  if (teams.chart.html.empty()) return {};
  return {Fields{{"chart", teams.chart}, {"measure", teams.measure}}};
}

Fields::List signal_fields(const billing::Bill& bill) {
  Fields::List list;
  for (const Signal signal : records::kSignals) {
    const std::optional<double> mean = bill.total.activity[signal];
    const std::string unit = signal == Signal::power ? " W" : "";
    list.push_back({{"name", kSignalWords[signal].name},
                    {"meaning", kSignalWords[signal].meaning},
                    {"mean", mean ? reading(signal, mean) + unit : ""},
                    {"chart", signal_chart(bill, signal, kSignalWords[signal].name)}});
  }
  return list;
}

Fields::List kind_fields(const billing::Bill& bill) {
  Fields::List list;
  for (const records::Kind kind : kinds_in(bill)) {
    list.push_back({{"name", capitalised(records::name_of(kind))},
                    {"meaning", std::string(meaning_of(kind))}});
  }
  return list;
}

void add_tables(Fields& fields, const billing::Bill& bill, const BillExtras& extras) {
  const render::Table abridged = extras.lines ? *extras.lines : bill_table(bill, kMostRows);
  fields.set("table", render::to_html(abridged, extras.links));
  const std::size_t rows_without_total = abridged.rows.size() - 1;
  if (rows_without_total < bill.rows.size()) {
    fields.set("whole_table", render::to_html(bill_table(bill), extras.links));
    fields.set("line_count", render::counted(std::ssize(bill.rows), "line"));
  }
  if (bill.total.estimated_gpu_hours > 0) {
    fields.set("estimated",
               render::number(bill.total.estimated_gpu_hours, hour_digits(bill.total.gpu_hours)));
  }
}

}  // namespace

std::string bill_page(const billing::Bill& bill, const ViewOptions& options,
                      const render::Markup& waste, const BillExtras& extras) {
  const billing::Scope& scope = bill.scope;
  Fields fields{{"notices", notices_html(scope, options, extras.notices)},
                {"heading", extras.heading},
                {"window", window_words(scope)},
                {"filter", scope.filter_note},
                {"facts", facts_html(facts_of(bill))},
                {"priced", is_priced(bill)},
                {"price_note", price_words(bill)},
                {"teams", team_fields(bill)},
                {"held_and_busy", held_and_busy_chart(bill)},
                {"waste", waste},
                {"cards", card_map(bill)},
                {"has_signals", bill.trend || bill.total.activity[Signal::power]},
                {"signals", signal_fields(bill)},
                {"warnings", warnings_html(scope)},
                {"kinds", kind_fields(bill)},
                {"basis", kBasisWords[scope.basis]},
                {"source", options.source}};
  add_tables(fields, bill, extras);
  if (!scope.warnings.empty()) {
    fields.set("warning_count", render::counted(std::ssize(scope.warnings), "warning"));
  }
  if (const auto energy = bill.total.kilowatt_hours) {
    fields.set("energy", render::number(energy, *energy < 100 ? 2 : 0));
  }
  if (bill.trend && bill.trend->cards_left_out > 0) {
    const auto left_out = static_cast<std::int64_t>(bill.trend->cards_left_out);
    fields.set("cards_left_out", render::counted(left_out, "more card"));
  }
  const std::string title = (options.simulated ? "Simulated " : "") + extras.heading + ": ";
  return render::page(title + window_words(scope), render::fill(templates::bill_html, fields));
}

}  // namespace gputally::queries
