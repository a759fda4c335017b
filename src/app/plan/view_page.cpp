#include <algorithm>
#include <set>

#include "app/plan/views.h"
#include "app/plan/words.h"
#include "app/queries/page_parts.h"
#include "base/render/charts.h"
#include "base/render/numbers.h"
#include "plan_templates.h"

namespace gputally::plan {
namespace {

using planning::Verdict;
using render::Fields;

constexpr std::size_t kMostRows = 1000;
constexpr std::size_t kMostSteps = 400;
constexpr std::size_t kMostInProof = 50;

std::vector<queries::Fact> facts_of(const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  const std::string bound = "The lower bound is " + render::number(plan.lower_bound, 0) + ".";
  queries::Fact fewest{.name = "With a plan",
                       .value = render::number(plan.min_gpus, 0),
                       .unit = "GPUs",
                       .meaning = "meet every deadline",
                       .detail = plan.min_gpus == plan.lower_bound ? "That is proven." : bound};
  if (!plan.min_gpus) fewest = {fewest.name, fewest.value, "", "No number of cards would do."};
  std::string verdict = plan.verdict == Verdict::fits ? "Fits" : "Does not fit";
  if (plan.verdict == Verdict::unknown) verdict = "Unknown";
  const int gpus = planning::total_gpus(plan.pools);
  return {{.name = "Verdict",
           .value = verdict,
           .meaning = render::counted(std::ssize(planned.problem.jobs), "job") +
                      (gpus > 0 ? " on " + render::counted(gpus, "GPU") : "")},
          fewest,
          {.name = "Without a plan",
           .value = render::number(plan.gpus_if_started_at_once, 0),
           .unit = "GPUs",
           .meaning = "if each job starts as soon as it is ready"}};
}

// One for each stretch in which nothing changes, or even ones where those are too many to draw.
std::vector<Interval> steps_of(const Planned& planned, const planning::Schedule& schedule,
                               Interval span) {
  std::set<Instant> cuts{span.start, span.end};
  for (const planning::Run& run : schedule) {
    cuts.insert({run.time.start, run.time.end});
  }
  for (const planning::Pool& pool : planned.plan.pools) {
    for (const planning::Taken& taken : pool.taken) {
      if (span.contains(taken.from)) cuts.insert(taken.from);
    }
  }
  if (cuts.size() > kMostSteps) {
    const Instant first = *cuts.begin();
    const Duration length = *cuts.rbegin() - first;
    cuts.clear();
    for (std::size_t cut = 0; cut <= kMostSteps; ++cut) {
      cuts.insert(first + Duration(length * cut / kMostSteps));
    }
  }
  std::vector<Interval> steps;
  for (auto cut = cuts.begin(); std::next(cut) != cuts.end(); ++cut) {
    steps.push_back({*cut, *std::next(cut)});
  }
  return steps;
}

// The most that others leave during a step.
int free_in(const planning::Pool& pool, int gpus, Interval step) {
  auto next = std::ranges::upper_bound(pool.taken, step.start, {}, &planning::Taken::from);
  int taken = next == pool.taken.begin() ? 0 : std::prev(next)->gpus;
  for (; next != pool.taken.end() && next->from < step.end; ++next) {
    taken = std::min(taken, next->gpus);
  }
  return std::max(gpus - taken, 0);
}

render::Markup use_html(const Planned& planned, const Drawn& drawn, Interval span) {
  const render::Timeline timeline{planned.calendar, steps_of(planned, *drawn.schedule, span)};
  render::Series free{.name = "Free for the jobs", .colour = "faint"};
  for (const Interval step : timeline.steps) {
    int gpus = 0;
    for (std::size_t pool = 0; pool < drawn.gpus.size(); ++pool) {
      gpus += free_in(planned.plan.pools[pool], drawn.gpus[pool], step);
    }
    free.values.emplace_back(gpus);
  }
  const std::vector<int> peaks = peaks_of(planned, *drawn.schedule, timeline.steps);
  const render::Series held{"Held by the jobs", "medium", {peaks.begin(), peaks.end()}};
  return render::to_html(render::AreaChart{.description = "GPUs over time", .series = {free, held}},
                         timeline);
}

render::Markup needs_html(const Planned& planned, const planning::Proof& proof) {
  if (proof.gpu_hours.empty()) return {};
  using Content = render::Table::Content;
  render::Table table{.columns = {{"Job"},
                                  {"GPUs", Content::number},
                                  {"Runtime", Content::number},
                                  {"GPU-hours in the interval", Content::number}}};
  const std::size_t shown = std::min(proof.jobs.size(), kMostInProof);
  for (std::size_t index = 0; index < shown; ++index) {
    const planning::Job& job = planned.problem.jobs[proof.jobs[index]];
    table.rows.push_back({{job.name, std::to_string(job.gpus), format_duration(job.runtime),
                           render::number(proof.gpu_hours[index], 2)}});
  }
  table.rows.push_back({{render::counted(std::ssize(proof.jobs), "job"), "", "",
                         render::number(proof.needed_gpu_hours, 2)},
                        render::Table::Style::total});
  return render::to_html(table);
}

void add_proof(Fields& fields, const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  const std::optional<planning::Proof>& proof = plan.proof ? plan.proof : plan.bound_proof;
  if (!proof) return;
  fields.set(plan.proof ? "proof" : "bound_proof", proof_words(planned, *proof));
  fields.set("needs", needs_html(planned, *proof));
}

void add_charts(Fields& fields, const Planned& planned) {
  const Drawn drawn = drawn_of(planned);
  if (drawn.schedule == nullptr) return;
  const render::Gantt gantt = gantt_of(planned, *drawn.schedule, kMostRows);
  fields.set("chart_title", drawn.title);
  fields.set("gantt", render::to_html(gantt));
  fields.set("use", use_html(planned, drawn, gantt.span()));
  if (const auto rest = std::ssize(planned.problem.jobs) - std::ssize(gantt.rows); rest > 0) {
    fields.set("not_drawn", render::counted(rest, "more job"));
  }
}

}  // namespace

std::string page_of(const Planned& planned) {
  Fields::List remedies;
  for (const planning::Remedy& remedy : planned.plan.remedies) {
    remedies.push_back({{"text", remedy_words(planned, remedy)}});
  }
  Fields::List notes;
  for (const std::string& note : planned.notes) {
    notes.push_back({{"text", note}});
  }
  Fields fields{{"simulated", planned.view.simulated},
                {"verdict", verdict_words(planned)},
                {"facts", queries::facts_html(facts_of(planned))},
                {"fewest", fewest_words(planned)},
                {"has_remedies", !remedies.empty()},
                {"remedies", std::move(remedies)},
                {"notes", std::move(notes)},
                {"zone", planned.calendar.zone_name()},
                {"source", planned.view.source}};
  add_proof(fields, planned);
  add_charts(fields, planned);
  return render::page("GPU plan", render::fill(templates::plan_html, fields));
}

}  // namespace gputally::plan
