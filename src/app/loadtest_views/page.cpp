#include <fmt/core.h>

#include "app/loadtest_views/parts.h"
#include "app/queries/page_parts.h"
#include "base/render/line_chart.h"
#include "base/render/numbers.h"
#include "loadtest_views_templates.h"

namespace gputally::loadtest_views {
namespace {

using loadtest::Report;
using loadtest::Stage;
using render::Fields;

// In the order of Metric.
constexpr std::string_view kTitles[] = {"Time to first token", "Time to first content",
                                        "Time between chunks", "Time per output token",
                                        "Time to the whole reply"};

Fields chart_of(const Report& report, const loadtest::Objective& curve) {
  const double per_second = curve.limit >= 2 ? 1 : 1000;
  render::LineChart chart{.description = curve.name() + " against the offered rate",
                          .x_title = "Requests offered per second",
                          .y_unit = curve.limit >= 2 ? " s" : " ms",
                          .point_name = "Stage passed",
                          .flagged_name = "Stage failed"};
  for (const std::size_t index : on_curve(report)) {
    const Stage& stage = report.run.stages[index];
    const loadtest::Verdict& verdict = report.conclusion.verdicts[index];
    const std::optional<double> value = stage.timings[curve.metric].at(curve.percentile);
    if (!value) continue;
    chart.points.push_back({stage.load(), *value * per_second, !verdict.passed(),
                            fmt::format("{} requests/s: {}, {}", rate_words(stage.load()),
                                        time_words(value), result_words(verdict))});
  }
  if (curve.limit > 0) {
    chart.level = {curve.limit * per_second, "Limit " + time_words(curve.limit)};
    chart.ceiling = 2.5 * curve.limit * per_second;
  }
  if (const Stage* best = report.best()) {
    chart.upright = {best->achieved_rate, "Sustained " + rate_words(best->achieved_rate)};
  }
  return {{"title", std::string(kTitles[static_cast<std::size_t>(curve.metric)])},
          {"name", curve.name()},
          {"chart", to_html(chart)}};
}

// Nothing, where the server has no metrics.
render::Markup server_table(const Report& report) {
  using Content = render::Table::Content;
  constexpr std::pair<const char*, const char*> kShown[] = {{"running_mean", "Running, mean"},
                                                            {"waiting_mean", "Waiting, mean"},
                                                            {"waiting_peak", "Waiting, peak"},
                                                            {"kv_cache_use_peak", "KV cache, peak"},
                                                            {"preemptions", "Preemptions"}};
  render::Table table{.columns = {{"Offered/s", Content::number}}};
  for (const auto& [name, title] : kShown) {
    table.columns.push_back({title, Content::number});
  }
  for (const std::size_t index : by_load(report)) {
    const Stage& stage = report.run.stages[index];
    if (stage.server.metrics.empty()) continue;
    std::vector<std::string> cells{rate_words(stage.offered_rate)};
    for (const auto& [name, title] : kShown) {
      const std::optional<double> value = stage.server.metric(name);
      const std::string_view key = name;
      cells.push_back(key.starts_with("kv") ? render::percent(value)
                                            : render::number(value, key.ends_with("mean") ? 1 : 0));
    }
    table.rows.push_back({std::move(cells)});
  }
  return table.rows.empty() ? render::Markup() : to_html(table);
}

}  // namespace

std::string report_page(const Report& report) {
  Fields::List charts;
  for (const loadtest::Objective& curve : curves_of(report)) {
    charts.push_back(chart_of(report, curve));
  }
  Fields::List settings;
  for (const auto& [name, value] : report.typical().server.settings) {
    settings.push_back({{"name", name}, {"value", value}});
  }
  const render::Markup metrics = server_table(report);
  const std::int64_t warnings = std::ssize(report.warnings);
  const Fields fields{{"subject", subject_words(report)},
                      {"workload", workload_words(report)},
                      {"facts", queries::facts_html(facts_of(report))},
                      {"warning_count", warnings == 0 ? "" : render::counted(warnings, "warning")},
                      {"charts", std::move(charts)},
                      {"stages", to_html(stage_table(report))},
                      {"has_server", !settings.empty() || !metrics.html.empty()},
                      {"settings", settings},
                      {"metrics", metrics},
                      {"warnings", queries::warnings_html({.warnings = report.warnings})}};
  return render::page("Load test", render::fill(templates::loadtest_html, fields));
}

}  // namespace gputally::loadtest_views
