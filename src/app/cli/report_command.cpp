#include "app/cli/commands.h"
#include "app/cli/report_flags.h"

namespace gputally::cli {

void add_report(Command program) {
  struct Flags {
    SourceFlags source;
    PricingFlags pricing;
    ReportFlags report;
  };
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("report", "Who holds each GPU, and what it costs");
  flags->source.declare(command);
  flags->pricing.declare(command);
  flags->report.declare(command);
  flags->source.declare_connection(command);
  command.footer("Example: gputally report --prometheus http://localhost:9090 --price list");
  command.run([flags]() -> Result<Exit> {
    return flags->report.print_bill(TRY(open_usage(flags->source, flags->pricing)));
  });
}

}  // namespace gputally::cli
