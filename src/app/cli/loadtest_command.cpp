#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/loadtest_flags.h"
#include "app/cli/usage_flags.h"
#include "app/loadtest_views/views.h"
#include "optimise/loadtest/import.h"

namespace gputally::cli {
namespace {

struct Flags {
  std::vector<std::string> arguments;
  std::vector<std::string> imports;
  std::vector<std::string> objectives;
  std::string price;
  std::string currency = "USD";
  std::string gpus;
  TrafficFlags traffic;
  OutputFlags output;
};

Result<loadtest::Pricing> pricing_of(const Flags& flags) {
  const Result<Currency> currency = parse_currency(flags.currency);
  if (!currency) return std::unexpected(currency.error().at("--currency"));
  loadtest::Pricing pricing{.currency = *currency};
  pricing.gpus = TRY(number_flag("--gpus", flags.gpus, 0.01, 100'000)).value_or(1);
  if (flags.price.empty()) return pricing;
  // Other commands take H100=4.00, and here there is only the one model.
  const Result<Money> price =
      parse_amount(flags.price.substr(flags.price.find('=') + 1), *currency);
  if (!price) return std::unexpected(price.error().at("--price"));
  pricing.per_gpu_hour = *price;
  return pricing;
}

Result<loadtest::Run> imported(const Flags& flags, const loadtest::Objectives& objectives) {
  // A shell makes several arguments of `--import results/*.json`.
  std::vector<std::string> paths = flags.imports;
  paths.insert(paths.end(), flags.arguments.begin(), flags.arguments.end());
  const auto is_url = [](const std::string& path) { return path.contains("://"); };
  if (std::ranges::any_of(paths, is_url)) {
    return bad_input("--import reads files, and a URL is given", "Give a URL or --import.");
  }
  TrafficFlags unused = flags.traffic;
  unused.model.clear();
  if (unused != TrafficFlags()) {
    return bad_input("--import sends no requests", "Leave out the flags for requests and stages.");
  }
  loadtest::Run run = TRY(loadtest::import_run(paths, objectives));
  if (!flags.traffic.model.empty()) run.model = flags.traffic.model;
  return run;
}

// A pipe or a terminal would show every version.
bool can_be_rewritten(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  const fs::file_status status = fs::symlink_status(path, unknown);
  return !path.empty() && path != "-" && (fs::is_regular_file(status) || !fs::exists(status));
}

Result<loadtest::Run> measured(const Flags& flags, const loadtest::Objectives& objectives,
                               const loadtest::Pricing& pricing) {
  if (flags.arguments.size() != 1) {
    return bad_input("give one URL, or --import",
                     "As in: gputally loadtest http://localhost:8000 --slo ttft.p90=200ms");
  }
  const auto begins = [](double rate, double duration) {
    show_status(fmt::format("Sending {:.4g} requests/s for {:.0f} s", rate, duration));
  };
  // Saved after each stage, so that even a kill loses only the stage that was running.
  const auto ended = [&](loadtest::Run so_far) -> Result<void> {
    print_note(loadtest_views::progress_line(so_far.stages.back(), objectives));
    if (!can_be_rewritten(flags.output.path)) return {};
    so_far.ending = loadtest::Ending::interrupted;
    const loadtest::Report report = make_report(std::move(so_far), objectives, pricing);
    return write_result(loadtest_views::view(report, flags.output.format()), flags.output.path);
  };
  return run_live(TRY(flags.traffic.test_of(flags.arguments.front(), objectives)), {begins, ended});
}

Result<Exit> run(const Flags& flags) {
  const loadtest::Objectives objectives = TRY(loadtest::parse_objectives(flags.objectives));
  const loadtest::Pricing pricing = TRY(pricing_of(flags));
  loadtest::Run run = TRY(flags.imports.empty() ? measured(flags, objectives, pricing)
                                                : imported(flags, objectives));
  const loadtest::Report report = make_report(std::move(run), objectives, pricing);
  show_status("");
  TRY(write_result(loadtest_views::view(report, flags.output.format()), flags.output.path));
  std::ranges::for_each(report.warnings, print_warning);
  return Exit::done;
}

}  // namespace

void add_loadtest(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand(
      "loadtest", "The highest rate that an OpenAI-compatible server sustains within objectives");
  command.rest("URL", flags->arguments, "The server, as in http://localhost:8000");
  command.list("--slo", "OBJECTIVE", flags->objectives,
               "As in ttft.p90=200ms, itl.p99=50ms, errors=1% or quality=95%");
  command.repeated("--import", "PATH", flags->imports,
                   "Judge the results of inference-perf, guidellm or vllm bench serve");
  command.option("--price", "PRICE", flags->price,
                 "Per GPU-hour, for the cost of a million tokens");
  command.option("--gpus", "N", flags->gpus, "How many GPUs the server has. Default: 1");
  command.option("--currency", "CODE", flags->currency, "Of the price. Default: USD");
  flags->traffic.declare(command);
  flags->output.declare(command, {"table", "json", "csv", "html"});
  command.footer("Example: gputally loadtest http://localhost:8000 --slo ttft.p90=200ms --price 4");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
