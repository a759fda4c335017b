#include <fmt/core.h>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/outcomes_command.h"
#include "app/cli/report_flags.h"
#include "app/cli/waste_command.h"
#include "app/demo/fleet.h"
#include "app/queries/sample_usage.h"

namespace gputally::cli {
namespace {

struct Flags {
  std::string folder;
  std::string scenario = "company";
  bool waste = false;
  PricingFlags pricing;
  ReportFlags report;
  MaskFlags mask;
};

demo::Scenario scenario_named(const std::string& name) {
  if (name == "month-end") return demo::month_end();
  return name == "company" ? demo::company() : demo::fine_tunes();
}

Result<Exit> run_agents(const Flags& flags) {
  const ReportFlags& report = flags.report;
  if (flags.waste || flags.mask.hide || !report.by.empty() || !report.namespaces.empty() ||
      !report.teams.empty()) {
    return bad_input("--scenario agents shows outcomes, and the other flags shape a bill",
                     "Save it with --write DIR, and run `gputally outcomes` on those files.");
  }
  return flags.folder.empty() ? print_agents_demo(flags.pricing, report.output)
                              : write_agents_demo(flags.folder);
}

Result<Exit> run(const Flags& flags) {
  if (flags.scenario == "agents") return run_agents(flags);
  const demo::Scenario scenario = scenario_named(flags.scenario);
  if (!flags.folder.empty()) {
    if (flags.mask.hide) {
      return bad_input("--mask changes a bill, and --write saves metrics", "Leave one out.");
    }
    TRY(demo::write(flags.folder, scenario));
    print_note(fmt::format("Saved a simulated fleet and its config in {}. Try:", flags.folder));
    print_note(
        fmt::format("gputally report {0}/metrics.om.gz --config {0}/gputally.yaml --by "
                    "workload",
                    flags.folder));
    print_note(
        fmt::format("gputally waste {0}/metrics.om.gz --config {0}/gputally.yaml", flags.folder));
    return Exit::done;
  }
  const ReportFlags& report = flags.report;
  TRY(report.check());
  if (flags.waste &&
      (report.no_waste || !report.namespaces.empty() || !report.teams.empty() ||
       !report.by.empty() || report.chargeback.reprices() ||
       !report.chargeback.statements.empty() || report.is_focus() || report.fails_on_budgets())) {
    return bad_input("--waste plans for the whole fleet, and the other flags shape a bill",
                     "Leave out --by, --namespace, --team, --no-waste and those of chargeback.");
  }
  Configured configured = TRY(flags.pricing.configured(scenario.config_text));
  auto key = TRY(flags.mask.key());
  auto fleet =
      flags.mask.apply(queries::open_simulation(scenario.fleet(), scenario.window), std::move(key));
  const Usage usage = TRY(flags.pricing.apply(std::move(fleet), std::move(configured)));
  if (!flags.waste) return report.print_bill(usage);
  OutputFlags output = report.output;
  if (!report.fail_on.empty()) output.fail_on = "incomplete";
  return print_waste(usage, output);
}

}  // namespace

void add_demo(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("demo", "Bill a simulated fleet, to see what this does");
  command.choice("--scenario", {"company", "fine-tunes", "month-end", "agents"}, flags->scenario,
                 "A week of 32 mixed cards, two of 64 H100s that serve 12 fine-tunes,\n"
                 "two whole months of 14 cards with their invoice, or agents whose\n"
                 "cheaper model costs more per verified outcome");
  command.option("--write", "DIR", flags->folder,
                 "Save its metrics and config instead, to try other commands on");
  command.flag("--waste", flags->waste, "Show what `gputally waste` finds, in place of the bill");
  flags->pricing.declare(command);
  flags->report.declare(command);
  flags->mask.declare(command);
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
