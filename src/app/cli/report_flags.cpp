#include "app/cli/report_flags.h"

#include "app/cli/console.h"
#include "app/queries/report.h"

namespace gputally::cli {
namespace {

Result<billing::Bill> read_bill(const ReportFlags& flags, const Usage& usage) {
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
  return queries::report(*usage.source, std::move(request), usage.tariff, progress.listeners());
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
  output.declare_fail_on(command);
}

Result<Exit> ReportFlags::print_bill(const Usage& usage) const {
  const billing::Bill bill = TRY(read_bill(*this, usage));
  if (bill.scope.covered == 0 && bill.rows.empty()) {
    print_error(queries::nothing_in(*usage.source, usage.window));
    return output.fail_on.empty() ? Exit::bad_input : Exit::condition_met;
  }
  return output.deliver(queries::view(bill, output.format(), usage.view_options()), bill.scope);
}

}  // namespace gputally::cli
