#include <fmt/core.h>

#include "app/cli/commands.h"
#include "app/cli/console.h"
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

Result<Exit> run(const Flags& flags) {
  const demo::Scenario scenario =
      flags.scenario == "company" ? demo::company() : demo::fine_tunes();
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
  if (flags.waste && (report.no_waste || !report.namespaces.empty() || !report.teams.empty() ||
                      !report.by.empty())) {
    return bad_input("--waste plans for the whole fleet, and the other flags shape a bill",
                     "Leave out --by, --namespace, --team and --no-waste.");
  }
  Configured configured = TRY(flags.pricing.configured(scenario.config_text));
  auto key = TRY(flags.mask.key());
  auto fleet =
      flags.mask.apply(queries::open_simulation(scenario.fleet(), scenario.window), std::move(key));
  const Usage usage = TRY(flags.pricing.apply(std::move(fleet), std::move(configured)));
  return flags.waste ? print_waste(usage, report.output) : report.print_bill(usage);
}

}  // namespace

void add_demo(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("demo", "Bill a simulated fleet, to see what this does");
  command.choice("--scenario", {"company", "fine-tunes"}, flags->scenario,
                 "A week of 32 mixed cards, or two of 64 H100s that serve 12 fine-tunes");
  command.option("--write", "DIR", flags->folder,
                 "Save its metrics and config instead, to try other commands on");
  command.flag("--waste", flags->waste, "Show what `gputally waste` finds, in place of the bill");
  flags->pricing.declare(command);
  flags->report.declare(command);
  flags->mask.declare(command);
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
