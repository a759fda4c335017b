#include <fmt/core.h>

#include "app/cli/console.h"
#include "app/cli/outcomes_command.h"
#include "app/cli/scratch_folder.h"
#include "app/demo/fleet.h"

namespace gputally::cli {

Result<Exit> write_agents_demo(const std::string& folder) {
  TRY(demo::write(folder, demo::agents()));
  print_note(
      fmt::format("Saved simulated traces, verdicts, costs and a config in {}. Try:", folder));
  print_note(fmt::format(
      "gputally outcomes {0}/traces.jsonl --outcomes {0}/outcomes.csv --config {0}/gputally.yaml "
      "--metrics {0}/metrics.om.gz --opencost {0}/opencost.json --compare model",
      folder));
  return Exit::done;
}

// It goes through files, so that the demo shows what their readers really do.
Result<Exit> print_agents_demo(const PricingFlags& pricing, const OutputFlags& output) {
  const ScratchFolder scratch = TRY(ScratchFolder::make());
  const std::string& folder = scratch.path();
  const demo::Scenario scenario = demo::agents();
  const OutcomeFlags flags{.traces = {folder + "/traces.jsonl"},
                           .outcome_files = {folder + "/outcomes.csv"},
                           .opencost = {folder + "/opencost.json"},
                           .source = {.files = {folder + "/metrics.om.gz"}},
                           .pricing = pricing,
                           .compare = "model",
                           .output = output};
  TRY(demo::write(folder, scenario));
  return print_outcomes(flags, scenario.config_text, "simulated agents");
}

}  // namespace gputally::cli
