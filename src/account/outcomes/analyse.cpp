#include "account/outcomes/analyse.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "account/outcomes/models.h"
#include "account/outcomes/steps.h"
#include "account/outcomes/team_part.h"
#include "account/outcomes/variants.h"
#include "base/core/parallel.h"

namespace gputally::outcomes {
namespace {

Tallies tally_by(const Attempts& attempts, Dimension dimension) {
  std::vector<std::uint32_t> row_of(attempts.rows.size());
  std::ranges::transform(attempts.rows, row_of.begin(),
                         [&](const auto& rows) { return rows[dimension]; });
  return tally_rows(attempts, row_of);
}

std::vector<Row> rows_of(const Tallies& tallies, const Attempts& attempts, Dimension dimension) {
  std::vector<Row> rows;
  rows.reserve(tallies.rows.size());
  for (const Tally& tally : tallies.rows) {
    rows.push_back({attempts.labels[dimension].names()[rows.size()], tally});
  }
  std::ranges::sort(rows, {}, [&](const Row& row) {
    const Fine cost = dimension == Dimension::day ? 0 : row.tally.cost.known();
    return std::pair(-cost, std::string_view(row.name));
  });
  return rows;
}

std::vector<Row> rows_by(const Attempts& attempts, Dimension dimension) {
  return rows_of(tally_by(attempts, dimension), attempts, dimension);
}

template <class Item>
void order_by_workflow(std::vector<Item>& items, const std::vector<Row>& workflows) {
  std::map<std::string_view, std::size_t> places;
  for (const Row& row : workflows) {
    places.emplace(row.name, places.size());
  }
  std::ranges::stable_sort(items, {}, [&](const Item& item) { return places.at(item.workflow); });
}

void add_totals(const Attempts& attempts, const Charges& charges, Report& report) {
  const Tallies all = tally_rows(attempts, std::vector<std::uint32_t>(attempts.all.size()));
  if (!all.rows.empty()) report.attributed = all.rows.front();
  report.idle_lines = charges.idle;
  report.unjoined_lines = charges.unjoined;
  for (const Remainder& line : charges.idle) {
    report.idle += line.cost;
  }
  for (const Remainder& line : charges.unjoined) {
    report.unjoined += line.cost;
  }
  report.total = report.attributed;
  report.total.cost += report.idle;
  report.total.cost += report.unjoined;
}

void count_unknown_usage(const traces::Activity& activity, Report& report) {
  for (const traces::Trace& trace : activity.traces) {
    report.calls_without_usage +=
        std::ranges::count_if(activity.steps_of(trace),
                              [](const auto& step) { return step.usage_unknown && !step.failed; });
  }
}

void warn_of_overflow(Report& report) {
  const auto overflows = [](const auto& row) { return row.name == Labels::kOthers; };
  if (std::ranges::any_of(report.workflows, overflows) ||
      std::ranges::any_of(report.steps, overflows)) {
    report.scope.warnings.push_back(
        fmt::format("Workflows or steps have over {} names, and the later ones are summed as {}. "
                    "Keep ids out of the names of spans.",
                    Labels::kMost, Labels::kOthers));
  }
}

Report empty_report(const traces::Activity& activity, const Infrastructure& infrastructure,
                    const billing::Tariff& tariff, const Request& request) {
  Report report{.scope = infrastructure.bill.value_or(billing::Scope{.covered = 1}),
                .request = request,
                .simulated = activity.simulated,
                .period = infrastructure.period(),
                .namespaces = infrastructure.namespaces(),
                .has_bill = infrastructure.bill.has_value(),
                .opencost = infrastructure.opencost,
                .counts = activity.counts};
  report.scope.window = request.window;
  report.scope.calendar = tariff.calendar;
  report.scope.currency = tariff.currency;
  std::vector<std::string>& warnings = report.scope.warnings;
  warnings.insert(warnings.begin(), activity.warnings.begin(), activity.warnings.end());
  warnings.insert(warnings.end(), infrastructure.warnings.begin(), infrastructure.warnings.end());
  return report;
}

Result<Report> fill_in(Report report, const traces::Activity& activity, const Charges& charges,
                       const Attempts& attempts, const token_prices::PriceBook& book) {
  const Request& request = report.request;
  report.traces_without_workload = charges.traces_without_workload;
  std::ranges::copy(charges.warnings, std::back_inserter(report.scope.warnings));

  // Each is a pass over all attempts, and sets fields of its own.
  const std::function<void()> passes[] = {
      [&] {
        const Tallies workflows = tally_by(attempts, Dimension::workflow);
        report.workflows = rows_of(workflows, attempts, Dimension::workflow);
        report.steps = step_rows(activity, charges, attempts, workflows.lost);
      },
      [&] {
        add_totals(attempts, charges, report);
        describe_models(activity, charges, !book.empty(), report);
        count_unknown_usage(activity, report);
      },
      [&] { report.models = rows_by(attempts, Dimension::model); },
      [&] { report.teams = rows_by(attempts, Dimension::team); },
      [&] { report.days = rows_by(attempts, Dimension::day); }};
  parallel_for(std::size(passes), [&](std::size_t pass) { passes[pass](); });
  order_by_workflow(report.steps, report.workflows);

  if (request.compare_models || !request.reprice.empty()) {
    report.variants = TRY(compare_variants(activity, charges, attempts, book, request));
    order_by_workflow(report.variants, report.workflows);
  }
  if (!request.trace.empty()) TRY(list_calls(activity, charges, request.trace, report));
  warn_of_overflow(report);
  return report;
}

}  // namespace

Result<Report> analyse(const traces::Activity& activity, const token_prices::PriceBook& book,
                       const Infrastructure& infrastructure, const billing::Tariff& tariff,
                       const Request& request) {
  const Charges charges = charge(activity, book, infrastructure, request);
  const Attempts attempts = list_attempts(activity, charges, tariff, infrastructure);
  Report report = empty_report(activity, infrastructure, tariff, request);
  if (request.teams.empty()) return fill_in(std::move(report), activity, charges, attempts, book);

  const TeamPart part = part_of(request.teams, activity, charges, attempts);
  // These are of everyone's traces and workloads.
  report.scope.warnings.clear();
  report.opencost.reset();
  report.counts = {};
  return fill_in(std::move(report), part.activity, part.charges,
                 list_attempts(part.activity, part.charges, tariff, infrastructure), book);
}

}  // namespace gputally::outcomes
