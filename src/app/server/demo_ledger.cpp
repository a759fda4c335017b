#include "app/server/demo_ledger.h"

#include <algorithm>

#include "account/ledger/schema.h"
#include "app/cli/waste_command.h"
#include "app/demo/fleet.h"
#include "app/month_end/close.h"
#include "app/queries/collect.h"
#include "app/queries/ledger_usage.h"
#include "app/queries/sample_usage.h"
#include "app/terminal/messages.h"
#include "app/trace_input/read.h"
#include "server_templates.h"

namespace gputally::server {
namespace {

Result<void> add_usage(const std::string& path, const demo::Scenario& scenario, Interval window) {
  sql::Database ledger = TRY(ledger::open_ledger(path, ledger::Access::collect));
  const auto source = queries::open_simulation(scenario.fleet(), scenario.window);
  TRY(queries::collect(*source, ledger, {.window = window, .now = window.end}, {}));
  return {};
}

Result<std::string> saved(const demo::Scenario& scenario, const std::string& name,
                          const std::string& folder) {
  std::string path = folder + "/" + name;
  TRY(cli::write_result(std::ranges::find(scenario.files, name, &demo::Scenario::File::name)->text,
                        path));
  return path;
}

Result<void> close_first_month(const std::string& ledger, const demo::Scenario& scenario,
                               const std::string& folder) {
  const cli::PricingFlags pricing;
  cli::Configured configured = TRY(pricing.configured_by(scenario.config_text));
  const Interval month = configured.tariff.calendar.month_of(scenario.window.start);
  const Instant closed_at = month.end + (2 * kDay);
  auto source = TRY(queries::open_ledger(ledger, "", closed_at));
  cli::Usage usage = TRY(pricing.apply(std::move(source), std::move(configured)));
  usage.window = month;
  month_end::CloseRequest request{
      .charge = {.bill = {.window = month, .by = {"team"}},
                 .method = {.spread = true},
                 .invoice = TRY(saved(scenario, "invoice.csv", folder)),
                 .waste = waste_request(usage),
                 .ledger = ledger},
      .record = {.closed_at = closed_at, .config_text = scenario.config_text}};
  TRY(month_end::close_month(*usage.source, std::move(request), usage.tariff, {}));
  return {};
}

}  // namespace

Result<void> prepare_demo(const std::string& folder, Options& options) {
  const demo::Scenario earlier = demo::month_end();
  const demo::Scenario company = demo::company();
  const demo::Scenario agents = demo::agents();
  options.ledger = folder + "/demo.db";
  options.built_in_config = templates::demo_yaml;
  options.fixed_now = company.window.end;

  TRY(add_usage(options.ledger, earlier, {earlier.window.start, company.window.start}));
  TRY(close_first_month(options.ledger, earlier, folder));
  TRY(add_usage(options.ledger, company, company.window));
  TRY(trace_input::collect({.files = {TRY(saved(agents, "traces.jsonl", folder))},
                            .outcome_files = {TRY(saved(agents, "outcomes.csv", folder))},
                            .ledger = options.ledger},
                           Calendar()));
  return {};
}

}  // namespace gputally::server
