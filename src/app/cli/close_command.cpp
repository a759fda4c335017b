#include "app/cli/close_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/ledger/closed_months.h"
#include "account/ledger/schema.h"
#include "app/cli/account_output.h"
#include "app/cli/console.h"
#include "app/cli/waste_command.h"
#include "app/month_end/close.h"
#include "app/month_end/closed.h"

namespace gputally::cli {
namespace {

struct Flags {
  std::string month;
  SourceFlags source;
  PricingFlags pricing;
  ReportFlags report;
  std::vector<std::string> accept;
  std::string reason;
  bool dry_run = false;
};

// Fills in the ledger and the window.
Result<void> settle_flags(Flags& flags) {
  SourceFlags& source = flags.source;
  // The other ledger commands take its path first.
  if (source.ledger.empty() && source.files.size() == 1) {
    source.ledger = source.files.front();
    source.files.clear();
    if (month_end::month_named(source.ledger)) std::swap(source.ledger, flags.month);
  }
  if (source.ledger.empty() || !source.files.empty() || !source.prometheus.empty()) {
    return bad_input(
        "a month is closed from the hours in a ledger, and no other source",
        "Run `gputally collect` first, then: gputally ledger close MONTH --ledger PATH");
  }
  flags.month = TRY(month_end::month_named(flags.month));
  flags.pricing.window.text.month = flags.month;
  if (!flags.report.namespaces.empty() || !flags.report.teams.empty()) {
    return bad_input("a month is closed for every team at once",
                     "Leave out --namespace and --team. `report --closed` takes them.");
  }
  flags.accept =
      TRY(chosen_from("--accept", flags.accept,
                      {month_end::kUnfinished, month_end::kIncomplete, month_end::kUnpriced}));
  return flags.report.check();
}

Result<bool> is_closed(const Flags& flags) {
  sql::Database ledger = TRY(ledger::open_ledger(flags.source.ledger, ledger::Access::existing));
  return std::ranges::count(TRY(ledger::closed_months(ledger)), flags.month) > 0;
}

Result<chargeback::Account> close(const Flags& flags) {
  Configured configured = TRY(flags.pricing.configured());
  month_end::CloseRequest request{.record = {.closed_at = floor_to(current_time(), kSecond),
                                             .config_file = flags.pricing.config,
                                             .config_text = configured.config_text,
                                             .price_flags = flags.pricing.prices,
                                             .cluster = flags.source.cluster},
                                  .accept = flags.accept,
                                  .reason = flags.reason,
                                  .dry_run = flags.dry_run};
  auto source = TRY(flags.source.open(current_time(), configured.tariff.calendar));
  const Usage usage = TRY(flags.pricing.apply(std::move(source), std::move(configured)));
  request.charge = {.bill = flags.report.bill_request(usage),
                    .method = flags.report.chargeback.method,
                    .invoice = flags.report.chargeback.invoice,
                    .ledger = flags.source.ledger};
  // What is frozen must not depend on the format in which it is first printed.
  request.charge.bill.trend = false;
  if (!flags.report.no_waste) request.charge.waste = waste_request(usage);
  const Progress progress(usage.window);
  return month_end::close_month(*usage.source, std::move(request), usage.tariff,
                                progress.listeners());
}

Result<Exit> run(Flags flags) {
  TRY(settle_flags(flags));
  if (TRY(is_closed(flags))) {
    print_note(
        fmt::format("{} is already closed, and stays as it is. Any change becomes an adjustment in "
                    "the next close.",
                    flags.month));
    const ClosedMonth closed = TRY(open_closed(flags.month, flags.source, {}));
    return print_account(flags.report, closed.account, {});
  }
  chargeback::Account account = TRY(close(flags));
  // So that it does not pass for closed.
  if (flags.dry_run) account.closure.reset();
  print_note(flags.dry_run ? fmt::format("Nothing was stored: {} is still open.", flags.month)
                           : fmt::format("Closed {}.", flags.month));
  return print_account(flags.report, account, {});
}

}  // namespace

void add_close(Command ledger) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      ledger.subcommand("close", "Freeze a month's bill, with adjustments to earlier ones");
  command.required("MONTH", "", flags->month, "As in 2026-10");
  command.rest("PATH", flags->source.files, "The ledger, in place of --ledger");
  command.option("--ledger", "PATH", flags->source.ledger, "The ledger");
  command.option("--cluster", "NAME", flags->source.cluster,
                 "Only this cluster of it, in every month");
  command.list("--accept", "FAULT,...", flags->accept,
               "Close it though unfinished, incomplete or unpriced, and record that");
  command.option("--reason", "TEXT", flags->reason,
                 "Your own words for any adjustments, which their teams will read");
  command.flag("--dry-run", flags->dry_run, "Only show what would be frozen");
  command.option("--timezone", "ZONE", flags->pricing.window.timezone,
                 "Of the month (default: UTC)");
  flags->pricing.declare_prices(command);
  flags->report.declare(command);
  flags->source.mask.declare(command);
  command.footer(
      "Example: gputally ledger close 2026-10 --ledger gpus.db --config gputally.yaml --invoice "
      "invoice.csv");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
