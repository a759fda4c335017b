#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/usage_flags.h"
#include "app/queries/doctor.h"

namespace gputally::cli {
namespace {

struct Flags {
  SourceFlags source;
  PricingFlags pricing;
  OutputFlags output;
};

Result<queries::Diagnosis> read_diagnosis(const Usage& usage) {
  const Progress progress(usage.window);
  return queries::diagnose(*usage.source, usage.window, usage.tariff, progress.listeners());
}

Result<Exit> run(const Flags& flags) {
  const Usage usage = TRY(open_usage(flags.source, flags.pricing));
  const queries::Diagnosis diagnosis = TRY(read_diagnosis(usage));
  return flags.output.deliver(queries::view(diagnosis, flags.output.format(), usage.view_options()),
                              diagnosis.scope);
}

}  // namespace

void add_doctor(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.subcommand("doctor", "What your metrics hold, what is missing, and how to fix it");
  flags->source.declare(command);
  flags->pricing.declare(command);
  flags->output.declare(command, {"table", "json"});
  flags->output.declare_fail_on(command);
  flags->source.declare_connection(command);
  command.footer("Example: gputally doctor --prometheus http://localhost:9090");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
