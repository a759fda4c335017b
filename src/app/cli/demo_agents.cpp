#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "app/cli/console.h"
#include "app/cli/outcomes_command.h"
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
  std::error_code ignored;
  std::string folder = std::filesystem::temp_directory_path(ignored) / "gputally-demo-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return failure(fmt::format("cannot make {}: {}", folder, std::strerror(errno)),
                   "Set TMPDIR to a folder that you can write to.");
  }
  const demo::Scenario scenario = demo::agents();
  const OutcomeFlags flags{.traces = {folder + "/traces.jsonl"},
                           .outcome_files = {folder + "/outcomes.csv"},
                           .opencost = {folder + "/opencost.json"},
                           .source = {.files = {folder + "/metrics.om.gz"}},
                           .pricing = pricing,
                           .compare = "model",
                           .output = output};
  const Result<void> written = demo::write(folder, scenario);
  Result<Exit> exit = written ? print_outcomes(flags, scenario.config_text, "simulated agents")
                              : std::unexpected(written.error());
  std::filesystem::remove_all(folder, ignored);
  return exit;
}

}  // namespace gputally::cli
