#include "app/cli/report_flags.h"

#include "app/cli/console.h"
#include "app/cli/waste_command.h"
#include "app/queries/bill_views.h"
#include "app/queries/report.h"
#include "app/queries/waste.h"
#include "app/queries/waste_views.h"

namespace gputally::cli {
namespace {

struct Reading {
  billing::Bill bill;
  render::Markup waste;  // The page's sections on it, if it has any.
};

// A plan is for the whole fleet, and needs history.
bool shows_waste(const ReportFlags& flags, const Usage& usage) {
  return flags.output.format() == queries::Format::html && !flags.no_waste &&
         flags.namespaces.empty() && flags.teams.empty() && !usage.source->facts().snapshot;
}

Result<Reading> read_bill(const ReportFlags& flags, const Usage& usage) {
  billing::BillRequest request{.window = usage.window,
                               .basis = usage.basis,
                               .by = flags.by,
                               .namespaces = flags.namespaces,
                               .teams = flags.teams,
                               .trend = flags.output.format() == queries::Format::html,
                               .signals = flags.activity};
  // Without team rules each namespace is a team, and is better called what it is.
  if (request.by.empty()) request.by = {usage.tariff.teams.empty() ? "namespace" : "team"};
  const Progress progress(usage.window);
  if (!shows_waste(flags, usage)) {
    return Reading{TRY(
        queries::report(*usage.source, std::move(request), usage.tariff, progress.listeners()))};
  }
  queries::BillAndWaste both = TRY(queries::report_with_waste(
      *usage.source, std::move(request), waste_request(usage), usage.tariff, progress.listeners()));
  return Reading{std::move(both.bill), queries::waste_sections(both.waste)};
}

}  // namespace

void ReportFlags::declare(Command& command) {
  command.section("Rows");
  command.list("--by", "FIELD,...", by,
               "cluster, node, model, gpu, team, namespace, workload, pod, label:NAME, day\n"
               "(default: team where there are team rules, else namespace)");
  command.list("--namespace,-n", "NAME,...", namespaces, "Only what these namespaces held");
  command.list("--team", "NAME,...", teams, "Only what these teams held");
  command.flag("--activity", activity, "Show SM, tensor, bandwidth, memory and power beside busy");
  output.declare(command, {"table", "json", "csv", "html"});
  command.flag("--no-waste", no_waste, "Leave the plan of `gputally waste` off the HTML page");
  output.declare_fail_on(command);
}

Result<Exit> ReportFlags::print_bill(const Usage& usage) const {
  const auto [bill, waste] = TRY(read_bill(*this, usage));
  if (bill.scope.covered == 0 && bill.rows.empty()) {
    print_error(queries::nothing_in(*usage.source, usage.window));
    return output.fail_on.empty() ? Exit::bad_input : Exit::condition_met;
  }
  const queries::ViewOptions options = usage.view_options();
  if (waste.html.empty()) {
    return output.deliver(queries::view(bill, output.format(), options), bill.scope);
  }
  return output.deliver(queries::bill_page(bill, options, waste), bill.scope);
}

}  // namespace gputally::cli
