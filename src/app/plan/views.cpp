#include "app/plan/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "app/plan/words.h"
#include "base/render/numbers.h"

namespace gputally::plan {
namespace {

using Content = render::Table::Content;
using Row = render::Gantt::Row;
using planning::Run;
using planning::Schedule;

constexpr std::size_t kRowsInTerminal = 40;

std::string nodes_text(const Run& run) {
  std::string text;
  for (const int node : run.nodes) {
    text += (text.empty() ? "" : "|") + std::to_string(node);
  }
  return text;
}

std::string csv_of(const Planned& planned) {
  render::Table table{.columns = {{"job"},
                                  {"start", Content::fixed},
                                  {"end", Content::fixed},
                                  {"gpus", Content::number},
                                  {"deadline", Content::fixed},
                                  {"model"},
                                  {"nodes", Content::number}}};
  for (const Run& run : planned.plan.schedule) {
    const planning::Job& job = planned.problem.jobs[run.job];
    table.rows.push_back(
        {{job.name, rfc3339(run.time.start), rfc3339(run.time.end), std::to_string(job.gpus),
          rfc3339(job.deadline), planned.plan.pools[run.pool].model, nodes_text(run)}});
  }
  return render::to_csv(table);
}

std::string chart_text(const Planned& planned) {
  const Drawn drawn = drawn_of(planned);
  if (drawn.schedule == nullptr) return {};
  const render::Gantt gantt = gantt_of(planned, *drawn.schedule, kRowsInTerminal);
  std::string text = "\n";
  if (planned.plan.schedule.empty()) text += render::wrap(drawn.title + ":");
  text += render::to_text(gantt);
  if (const auto rest = std::ssize(planned.problem.jobs) - std::ssize(gantt.rows); rest > 0) {
    text += fmt::format("and {}, which --format json lists\n", render::counted(rest, "more job"));
  }
  return text;
}

std::string text_of(const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  std::string text = planned.view.simulated ? "The usage history is simulated.\n" : "";
  text += render::wrap(verdict_words(planned), fmt::format("{}: ", name_of(plan.verdict)));
  if (!planned.problem.jobs.empty()) text += render::wrap(fewest_words(planned));
  if (plan.proof) text += "\n" + render::wrap(proof_words(planned, *plan.proof), "Proof: ");
  if (!plan.remedies.empty()) text += "\n";
  for (const planning::Remedy& remedy : plan.remedies) {
    const bool first = &remedy == &plan.remedies.front();
    text += render::wrap(remedy_words(planned, remedy), first ? "Remedy: " : "    or: ");
  }
  text += chart_text(planned);
  if (!planned.notes.empty()) text += "\n";
  for (const std::string& note : planned.notes) {
    text += render::wrap(note);
  }
  return text;
}

std::string detail_of(const Planned& planned, const Run& run) {
  std::string detail = std::to_string(planned.problem.jobs[run.job].gpus);
  if (planned.plan.pools.size() > 1) {
    constexpr std::string_view kMaker = "NVIDIA ";
    const std::string& model = planned.plan.pools[run.pool].model;
    detail += " " + model.substr(model.starts_with(kMaker) ? kMaker.size() : 0);
  }
  if (run.nodes.size() == 1) detail += fmt::format(" on node {}", run.nodes.front());
  if (run.nodes.size() > 1) detail += fmt::format(" on {} nodes", run.nodes.size());
  return detail;
}

void keep_most_telling(const Planned& planned, std::vector<Row>& rows, std::size_t count) {
  std::set<std::string_view> in_proof;
  if (planned.plan.proof) {
    for (const std::size_t job : planned.plan.proof->jobs) {
      in_proof.insert(planned.problem.jobs[job].name);
    }
  }
  const auto is_telling = [&](const Row& row) { return row.late() || in_proof.contains(row.name); };
  if (std::ranges::any_of(rows, is_telling)) std::erase_if(rows, std::not_fn(is_telling));
  std::ranges::stable_partition(rows, &Row::late);
  rows.resize(std::min(count, rows.size()));
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.runs.front().start; });
}

}  // namespace

Drawn drawn_of(const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  Drawn drawn{.schedule = plan.schedule.empty() ? nullptr : &plan.schedule};
  for (const planning::Pool& pool : plan.pools) {
    drawn.gpus.push_back(pool.gpus);
  }
  drawn.title = "Schedule on " + gpus_words(plan.pools, drawn.gpus);
  if (plan.remedies.empty()) return drawn;
  // Moved deadlines show where the trouble lies.
  auto remedy =
      std::ranges::find_if(plan.remedies, [](const auto& one) { return !one.moves.empty(); });
  if (remedy == plan.remedies.end()) remedy = plan.remedies.begin();
  std::ranges::transform(drawn.gpus, remedy->more_gpus, drawn.gpus.begin(), std::plus());
  drawn.schedule = &remedy->schedule;
  drawn.title = "Schedule on " + gpus_words(plan.pools, drawn.gpus);
  if (!remedy->moves.empty()) {
    drawn.title += " with " + render::counted(std::ssize(remedy->moves), "later deadline");
  }
  return drawn;
}

render::Gantt gantt_of(const Planned& planned, const Schedule& schedule, std::size_t most) {
  render::Gantt gantt{.calendar = planned.calendar, .name_title = "Job", .detail_title = "GPUs"};
  std::map<std::size_t, std::size_t> row_of_job;
  for (const Run& run : schedule) {
    const planning::Job& job = planned.problem.jobs[run.job];
    const auto [row, is_new] = row_of_job.emplace(run.job, gantt.rows.size());
    if (is_new)
      gantt.rows.push_back({job.name, detail_of(planned, run), {job.ready, job.deadline}});
    gantt.rows[row->second].runs.push_back(run.time);
  }
  if (gantt.rows.size() > most) keep_most_telling(planned, gantt.rows, most);
  return gantt;
}

std::vector<int> peaks_of(const Planned& planned, const Schedule& schedule,
                          const std::vector<Interval>& steps) {
  std::map<Instant, int> changes;
  for (const Run& run : schedule) {
    changes[run.time.start] += planned.problem.jobs[run.job].gpus;
    changes[run.time.end] -= planned.problem.jobs[run.job].gpus;
  }
  std::vector<int> peaks;
  int level = 0;
  auto change = changes.begin();
  for (const Interval step : steps) {
    for (; change != changes.end() && change->first <= step.start; ++change) {
      level += change->second;
    }
    peaks.push_back(level);
    for (; change != changes.end() && change->first < step.end; ++change) {
      level += change->second;
      peaks.back() = std::max(peaks.back(), level);
    }
  }
  return peaks;
}

std::string view(const Planned& planned, queries::Format format) {
  if (format == queries::Format::json) return json_of(planned);
  if (format == queries::Format::html) return page_of(planned);
  return format == queries::Format::csv ? csv_of(planned) : text_of(planned);
}

}  // namespace gputally::plan
