#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "app/plan/words.h"
#include "base/core/text.h"
#include "base/render/markup.h"
#include "base/render/numbers.h"
#include "io/kube/value.h"
#include "plan_templates.h"

namespace gputally::plan {
namespace {

using render::Fields;
using render::Markup;

// Any text as one YAML string on one line.
Markup quoted(std::string_view text) {
  return {kube::json_string(printable(text))};
}

// The words of a model with dashes between them, as labels and names need it.
std::string dashed(std::string_view model) {
  std::string words(model);
  std::ranges::replace_if(
      words, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
  std::string joined;
  for (const std::string_view word : split(words, " ")) {
    joined += (joined.empty() ? "" : "-") + std::string(word);
  }
  return joined;
}

// The most that others ever leave, since a quota does not change over time.
int quota_of(const planning::Pool& pool) {
  if (pool.taken.empty()) return pool.gpus;
  return std::max(pool.gpus - std::ranges::min(pool.taken, {}, &planning::Taken::gpus).gpus, 0);
}

Fields::List job_fields(const Planned& planned) {
  const std::vector<planning::Job>& jobs = planned.problem.jobs;
  std::vector<std::string> starts(jobs.size());
  for (const planning::Run& run : planned.plan.schedule) {
    if (starts[run.job].empty()) starts[run.job] = rfc3339(run.time.start);
  }
  Fields::List list;
  for (const planning::Job& job : jobs) {
    const std::chrono::duration<double> runtime = job.runtime;
    Fields fields{{"name", quoted(job.name)},
                  {"ready", Markup{rfc3339(job.ready)}},
                  {"runtime", Markup{render::plain(runtime.count(), 3) + "s"}},
                  {"deadline", Markup{rfc3339(job.deadline)}}};
    if (!starts[list.size()].empty()) fields.set("start", Markup{starts[list.size()]});
    std::string after;
    for (const std::size_t earlier : job.after) {
      after += (after.empty() ? "" : ",") + jobs[earlier].name;
    }
    if (!after.empty()) fields.set("after", quoted(after));
    list.push_back(std::move(fields));
  }
  return list;
}

}  // namespace

std::string kueue_objects(const Planned& planned, const QueueNames& names) {
  Fields::List flavors;
  std::string flags;
  for (const planning::Pool& pool : planned.plan.pools) {
    const std::string model = dashed(pool.model);
    const std::string name = names.queue + (model.empty() ? "" : "-" + lower_case(model));
    Fields fields{{"name", quoted(name)}, {"gpus", Markup{std::to_string(quota_of(pool))}}};
    if (!model.empty()) fields.set("product", quoted(model));
    flavors.push_back(std::move(fields));
    flags += fmt::format(" --gpus {}{}", model.empty() ? "" : model + "=", quota_of(pool));
  }
  // Escaped like a string, so that no model's name ends the comment.
  const std::string verdict = quoted(verdict_words(planned)).html;
  const Fields fields{{"verdict", Markup{verdict.substr(1, verdict.size() - 2)}},
                      {"flags", Markup{flags}},
                      {"queue", quoted(names.queue)},
                      {"flavors", std::move(flavors)},
                      {"namespace", quoted(names.name_space)},
                      {"jobs", job_fields(planned)}};
  return render::fill(templates::kueue_yaml, fields).html;
}

}  // namespace gputally::plan
