#include <fmt/core.h>

#include "app/outcome_report/tables.h"
#include "app/outcome_report/views.h"
#include "app/outcome_report/words.h"
#include "base/render/numbers.h"

namespace gputally::outcome_report {
namespace {

using outcomes::Report;

// Of the workflows whose steps are shown unasked, and of the steps of each.
constexpr std::size_t kMostWorkflows = 5;
constexpr std::size_t kMostSteps = 15;

std::string paragraph(const render::Table& table) {
  return table.rows.empty() ? "" : "\n" + render::to_text(table);
}

std::string steps_text(const Report& report, bool all) {
  std::string out;
  std::size_t shown = 0;
  for (std::size_t i = 0; i < report.workflows.size() && (all || i < kMostWorkflows); ++i) {
    auto steps = steps_of(report, report.workflows[i].name);
    if (!all) steps = steps.first(std::min(steps.size(), kMostSteps));
    if (steps.empty()) continue;
    shown += steps.size();
    out += "\n" + render::wrap("Steps of " + report.workflows[i].name);
    out += render::to_text(step_table(steps));
  }
  if (shown == report.steps.size()) return out;
  return out + fmt::format("\n--by step shows all {}.\n",
                           render::counted(std::ssize(report.steps), "step"));
}

std::string comparison_text(const Report& report) {
  std::string out;
  if (report.request.compare_models) {
    out += paragraph(variant_table(report)) + "\n";
    for (const std::string& verdict : comparison_words(report)) {
      out += render::wrap(verdict);
    }
  }
  const render::Table repricing = repricing_table(report);
  if (!repricing.rows.empty()) out += paragraph(repricing) + "\n" + render::wrap(kRepricingWords);
  return out;
}

}  // namespace

std::string report_text(const Report& report, By by, const queries::ViewOptions& options) {
  std::string out = queries::notices_text(report.scope, options);
  const std::string method = "\n" + queries::notes_text(method_of(report));
  if (!report.trace.empty()) {
    out += render::wrap(fmt::format("Trace {}, in {}", report.trace, report.scope.currency.code));
    return out + paragraph(call_table(report)) + method;
  }
  out += queries::facts_text(facts_of(report)) + "\n" +
         render::wrap(queries::window_words(report.scope));
  out += paragraph(outcome_table(report, by == By::step ? By::workflow : by));
  out += comparison_text(report);
  if (by == By::step || (by == By::workflow && report.variants.empty())) {
    out += steps_text(report, by == By::step);
  }
  return out + paragraph(price_table(report)) + paragraph(server_table(report)) + method;
}

std::string view(const Report& report, By by, queries::Format format,
                 const queries::ViewOptions& options) {
  switch (format) {
    case queries::Format::json:
      return report_json(report, options);
    case queries::Format::csv:
      return report_csv(report, by, options);
    case queries::Format::html:
      return report_page(report, options);
    case queries::Format::table:
      break;
  }
  return report_text(report, by, options);
}

}  // namespace gputally::outcome_report
