#include "app/cli/capacity_command.h"

#include <algorithm>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/flag_values.h"
#include "app/cli/time_limit.h"
#include "app/cli/waste_command.h"
#include "app/job_file/job_file.h"

namespace gputally::cli {
namespace {

constexpr Duration kLongestHorizon = 10 * 365 * kDay;

struct Flags {
  SourceFlags source;
  PricingFlags pricing;
  OutputFlags output;
  DemandFlags demand;
};

Result<Exit> run(const Flags& flags) {
  memo::Request request = TRY(flags.demand.request());
  if (flags.source.mask.hide && !flags.demand.jobs.empty()) {
    return bad_input("--jobs shows the names in its file, and --mask is to hide names",
                     "Leave one out.");
  }
  const Usage usage = TRY(open_usage(flags.source, flags.pricing));
  request.usage = waste_request(usage, request.usage.settings);
  if (!flags.demand.jobs.empty()) {
    const plan::JobOptions options{.calendar = usage.tariff.calendar,
                                   .now = floor_to(current_time(), kSecond)};
    plan::JobFile file = TRY(plan::read_job_file(flags.demand.jobs, options));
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

void DemandFlags::declare(Command& command) {
  command.section("Demand");
  command.option("--request", "N:MODEL", purchase, "Judge a purchase, as in 32:H100");
  command.repeated("--loadtest", "[NS/NAME=]FILE", load_tests,
                   "The JSON of `gputally loadtest` on one replica of a service");
  command.option("--jobs", "FILE", jobs, "All the batch work, as `gputally plan` reads it");
  command.option("--growth", "SHARE", growth,
                 "A month, as in 10% (default: measured, from two weeks)");
  command.option("--horizon", "DURATION", horizon, "How far ahead to buy for (default: 90d)");
  command.option("--headroom", "SHARE", headroom,
                 "Tested capacity left unused at the peak (default: 20%)");
  command.option("--time-limit", "DURATION", time_limit, "For planning (default: 10s)");
}

Result<memo::Request> DemandFlags::request() const {
  memo::Request request;
  capacity::Settings& settings = request.settings;
  TRY(read_flag("--request", purchase, memo::parse_purchase, request.purchase));
  TRY(read_flag("--growth", growth, parse_share, settings.growth));
  TRY(read_flag("--horizon", horizon, parse_duration, settings.horizon));
  TRY(read_flag("--headroom", headroom, parse_share, settings.headroom));
  request.usage.settings.time_limit = TRY(TimeLimit::parse(time_limit)).left_to_search(0);
  if (settings.horizon > kLongestHorizon) {
    return bad_input("--horizon: the most is ten years", "A quarter, 90d, suits most budgets.");
  }
  for (const std::string& argument : load_tests) {
    request.load_tests.push_back(TRY(memo::read_load_test(argument)));
  }
  return request;
}

void add_capacity(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("capacity", "Whether to buy more GPUs, on one page");
  flags->source.declare(command);
  flags->pricing.declare(command);
  flags->demand.declare(command);
  flags->output.declare(command, {"table", "json", "html"});
  flags->output.declare_fail_on(command);
  flags->source.declare_connection(command);
  command.footer(
      "Example: gputally capacity --ledger gpus.db --last 28d --price list --request 32:H100");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
