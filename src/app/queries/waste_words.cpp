#include "app/queries/waste_words.h"

#include <fmt/core.h>

#include <utility>

#include "base/core/gpu_catalogue.h"
#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

using Content = render::Table::Content;

constexpr const char* kUnpriced = "a price is missing";

std::string whole(std::optional<std::int64_t> count) {
  return count ? render::number(static_cast<double>(*count), 0) : std::string(render::kUnknown);
}

std::string exact_percent(double fraction) {
  return render::plain(100 * fraction, 4) + "%";
}

Fact idle_fact(const waste::Report& report) {
  const waste::Total& total = report.total;
  const Currency& currency = report.scope.currency;
  Fact fact{.name = "Cost of idle time",
            .meaning = fmt::format("for {} idle GPU-hours in this window",
                                   render::number(total.idle_gpu_hours, 1))};
  if (!total.idle_cost) return {fact.name, "unknown", "", fact.meaning, kUnpriced};
  fact.value = render::amount(total.idle_cost, currency.minor_digits);
  fact.unit = currency.code;
  return fact;
}

Fact cash_fact(const waste::Report& report) {
  const waste::Total& total = report.total;
  const Currency& currency = report.scope.currency;
  if (!total.cash_saved_per_month) {
    return {"Cash saved", "unknown", "", "a month", kUnpriced};
  }
  Fact fact{"Cash saved", render::amount(total.cash_saved_per_month, currency.minor_digits),
            currency.code, "a month"};
  if (total.nodes_freed == 0) {
    fact.detail = "only a whole node can be given back";
  } else if (total.nodes_without_cash == total.nodes_freed) {
    fact.detail = "the freed nodes are owned or committed, so they cost the same";
  } else {
    fact.meaning += ", once the freed nodes are given back";
    if (total.nodes_without_cash > 0) {
      fact.detail =
          fmt::format("nothing for the {} owned or committed", whole(total.nodes_without_cash));
    }
  }
  return fact;
}

void add_all(std::vector<Note>& notes, std::string term, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    notes.push_back({std::exchange(term, ""), text});
  }
}

}  // namespace

std::vector<Fact> facts_of(const waste::Report& report) {
  const Fact cards{"Cards freed", whole(report.total.gpus_freed), "of " + whole(report.gpus),
                   "not needed even at the peak"};
  if (!report.whole_fleet) return {idle_fact(report), cards};
  return {idle_fact(report),
          cards,
          {"Whole nodes freed", whole(report.total.nodes_freed),
           "of " + whole(std::ssize(report.nodes)), "after repacking what is left"},
          cash_fact(report)};
}

std::vector<Note> side_figures(const waste::Report& report) {
  Note memory{"Stranded memory", "unknown, as the memory that workloads need was not seen"};
  if (const auto bytes = report.total.stranded_bytes) {
    memory.meaning = fmt::format("{} GiB on held cards, not needed even at the peak",
                                 render::number(*bytes / kGiB, 0));
  }
  Note energy{"Energy saved", "unknown, as the freed cards' idle power was not measured"};
  if (const auto saved = report.total.kilowatt_hours_saved_per_month) {
    energy.meaning = fmt::format("{} kWh a month, at the freed cards' measured idle power",
                                 render::number(saved, 0));
  }
  return {memory, energy};
}

std::string shown_cluster(const std::string& cluster) {
  return cluster == "default" ? "" : cluster;
}

std::string name_of(const waste::Workload& workload) {
  std::string name = workload.name_space;
  if (!name.empty() && !workload.name.empty()) name += "/";
  name += workload.name;
  const std::string cluster = shown_cluster(workload.cluster);
  return cluster.empty() ? name : cluster + ": " + name;
}

std::string subject_of(const waste::Finding& finding) {
  waste::Workload workload = finding.workload;
  if (workload.name_space.empty() && workload.name.empty()) {
    workload.name = finding.model.empty() ? "(unknown model)" : finding.model;
  }
  return name_of(workload);
}

render::Table findings_table(const waste::Report& report, std::size_t first) {
  const Currency& currency = report.scope.currency;
  render::Table table{.columns = {{"#", Content::number},
                                  {"Kind", Content::fixed},
                                  {"Workload"},
                                  {"Confidence", Content::fixed},
                                  {"Risk", Content::fixed},
                                  {"Cost " + currency.code, Content::number},
                                  {"Cards freed", Content::number}}};
  for (std::size_t index = first; index < report.findings.size(); ++index) {
    const waste::Finding& finding = report.findings[index];
    table.rows.push_back(
        {{std::to_string(index + 1), std::string(name_of(finding.kind)), subject_of(finding),
          std::string(name_of(finding.confidence)), std::string(name_of(finding.risk)),
          render::amount(finding.cost, currency.minor_digits), whole(finding.gpus_freed)}});
  }
  return table;
}

std::vector<Note> details_of(const waste::Finding& finding, const FindingPatches& patches) {
  std::vector<Note> notes;
  add_all(notes, "Evidence", finding.evidence);
  notes.push_back({"Action", finding.action});
  notes.push_back({"Confidence", capitalised(name_of(finding.confidence)) + "."});
  notes.push_back({"Risk", capitalised(name_of(finding.risk)) + ". " + finding.risk_note});
  add_all(notes, "To supply", finding.to_supply);
  add_all(notes, "Patches", patches.file_names());
  add_all(notes, "No patch", patches.omissions);
  return notes;
}

std::string nothing_found_words(const waste::Report& report) {
  return fmt::format("No waste was found in these {}. Time that was not observed is never idle.",
                     format_duration(report.scope.window.length()));
}

std::vector<Note> assumptions_of(const waste::Report& report) {
  const waste::Settings& settings = report.settings;
  std::vector<Note> notes = {
      {"Idle",
       fmt::format("An unbroken {} with no request or, without serving metrics, with the "
                   "card under {} busy.",
                   format_duration(settings.idle_after), exact_percent(settings.idle_below))},
      {"Headroom",
       exact_percent(settings.headroom) + " of the planned capacity stays unused at the peak."},
      {"Multi-LoRA overhead",
       exact_percent(settings.lora_overhead) +
           " of a pooled replica's capacity is assumed lost to serving many adapters."},
      {"Cost",
       "Of the GPU time that a finding is about, which is not a saving. Findings may overlap in "
       "it, but no card is freed twice."}};
  if (!report.exempt.empty()) {
    std::vector<std::string> names;
    names.reserve(report.exempt.size());
    for (const waste::Workload& workload : report.exempt) {
      names.push_back(name_of(workload));
    }
    notes.push_back({"Exempt", "By their label: " + list_names(names) + "."});
  }
  if (!report.scope.price_note.empty()) notes.push_back({"Prices", report.scope.price_note});
  return notes;
}

render::Table replay_table(const waste::Report& report) {
  render::Table table{.columns = {{"Replay of"},
                                  {"Cards", Content::number},
                                  {"Peak", Content::number},
                                  {"Minutes over", Content::number},
                                  {"Hold-out cards", Content::number},
                                  {"Hold-out over", Content::number}}};
  for (const waste::Replay& replay : report.replays) {
    table.rows.push_back(
        {{replay.name, whole(replay.cards_before) + " to " + whole(replay.cards_after),
          render::percent(replay.peak_load),
          whole(replay.minutes_over_capacity) + " of " + whole(replay.minutes),
          whole(replay.holdout_cards), whole(replay.holdout_minutes_over_capacity)}});
  }
  return table;
}

}  // namespace gputally::queries
