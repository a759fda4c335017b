#include <algorithm>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/flag_values.h"
#include "app/cli/time_limit.h"
#include "app/cli/waste_command.h"
#include "app/job_file/job_file.h"
#include "app/memo/memo.h"

namespace gputally::cli {
namespace {

constexpr Duration kLongestHorizon = 10 * 365 * kDay;

struct Flags {
  SourceFlags source;
  PricingFlags pricing;
  OutputFlags output;
  std::string jobs;
  std::vector<std::string> load_tests;
  std::string purchase;
  std::string growth;
  std::string horizon;
  std::string headroom;
  std::string time_limit = "10s";
};

Result<memo::Request> request_of(const Flags& flags) {
  memo::Request request;
  capacity::Settings& settings = request.settings;
  TRY(read_flag("--request", flags.purchase, memo::parse_purchase, request.purchase));
  TRY(read_flag("--growth", flags.growth, parse_share, settings.growth));
  TRY(read_flag("--horizon", flags.horizon, parse_duration, settings.horizon));
  TRY(read_flag("--headroom", flags.headroom, parse_share, settings.headroom));
  request.usage.settings.time_limit = TRY(TimeLimit::parse(flags.time_limit)).left_to_search(0);
  if (settings.horizon > kLongestHorizon) {
    return bad_input("--horizon: the most is ten years", "A quarter, 90d, suits most budgets.");
  }
  for (const std::string& argument : flags.load_tests) {
    request.load_tests.push_back(TRY(memo::read_load_test(argument)));
  }
  if (flags.source.mask.hide && !flags.jobs.empty()) {
    return bad_input("--jobs shows the names in its file, and --mask is to hide names",
                     "Leave one out.");
  }
  return request;
}

Result<Exit> run(const Flags& flags) {
  memo::Request request = TRY(request_of(flags));
  const Usage usage = TRY(open_usage(flags.source, flags.pricing));
  request.usage = waste_request(usage, request.usage.settings);
  if (!flags.jobs.empty()) {
    const plan::JobOptions options{.calendar = usage.tariff.calendar,
                                   .now = floor_to(current_time(), kSecond)};
    plan::JobFile file = TRY(plan::read_job_file(flags.jobs, options));
    std::ranges::for_each(file.warnings, print_warning);
    std::ranges::for_each(file.notes, print_note);
    request.jobs = std::move(file.jobs);
  }
  const capacity::Memo memo = TRY([&] {
    const Progress progress(usage.window);
    return memo::write_memo(*usage.source, std::move(request), usage.tariff, progress.listeners());
  }());
  return flags.output.deliver(memo::view(memo, flags.output.format(), usage.view_options()),
                              memo.bill.scope);
}

}  // namespace

void add_capacity(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("capacity", "Whether to buy more GPUs, on one page");
  flags->source.declare(command);
  flags->pricing.declare(command);
  command.section("Demand");
  command.option("--request", "N:MODEL", flags->purchase, "Judge a purchase, as in 32:H100");
  command.repeated("--loadtest", "[NS/NAME=]FILE", flags->load_tests,
                   "The JSON of `gputally loadtest` on one replica of a service");
  command.option("--jobs", "FILE", flags->jobs, "All the batch work, as `gputally plan` reads it");
  command.option("--growth", "SHARE", flags->growth,
                 "A month, as in 10% (default: measured, from two weeks)");
  command.option("--horizon", "DURATION", flags->horizon,
                 "How far ahead to buy for (default: 90d)");
  command.option("--headroom", "SHARE", flags->headroom,
                 "Tested capacity left unused at the peak (default: 20%)");
  command.option("--time-limit", "DURATION", flags->time_limit, "For planning (default: 10s)");
  flags->output.declare(command, {"table", "json", "html"});
  flags->output.declare_fail_on(command);
  flags->source.declare_connection(command);
  command.footer(
      "Example: gputally capacity --ledger gpus.db --last 28d --price list --request 32:H100");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
