#include <fmt/core.h>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/report_flags.h"
#include "app/demo/fleet.h"
#include "app/queries/sample_usage.h"

namespace gputally::cli {
namespace {

struct Flags {
  std::string folder;
  PricingFlags pricing;
  ReportFlags report;
  MaskFlags mask;
};

Result<Exit> run(const Flags& flags) {
  if (!flags.folder.empty()) {
    if (flags.mask.hide) {
      return bad_input("--mask changes a bill, and --write saves metrics", "Leave one out.");
    }
    TRY(demo::write(flags.folder));
    print_note(fmt::format("Saved a simulated week and its config in {}. Try:", flags.folder));
    print_note(
        fmt::format("gputally report {0}/metrics.om.gz --config {0}/gputally.yaml --by "
                    "workload",
                    flags.folder));
    return Exit::done;
  }
  billing::Tariff tariff = TRY(flags.pricing.tariff(demo::config_text()));
  auto key = TRY(flags.mask.key());
  auto fleet =
      flags.mask.apply(queries::open_simulation(demo::fleet(), demo::window()), std::move(key));
  return flags.report.print_bill(TRY(flags.pricing.apply(std::move(fleet), std::move(tariff))));
}

}  // namespace

void add_demo(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("demo", "Bill a simulated fleet, to see what this does");
  command.option("--write", "DIR", flags->folder,
                 "Save its metrics and config instead, to try other commands on");
  flags->pricing.declare(command);
  flags->report.declare(command);
  flags->mask.declare(command);
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
