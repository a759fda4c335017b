#include "app/server/asking.h"

#include <algorithm>

#include "account/ledger/reader.h"
#include "account/ledger/schema.h"
#include "app/queries/ledger_usage.h"
#include "app/server/narrowing.h"

namespace gputally::server {

Result<DataEnds> data_ends(const std::string& ledger) {
  sql::Database database = TRY(ledger::open_ledger(ledger, ledger::Access::existing));
  DataEnds ends;
  for (const ledger::Cluster& cluster : TRY(ledger::list_clusters(database, kAllTime))) {
    if (cluster.hours.empty()) continue;
    const Instant end = cluster.hours.back().end;
    const auto note_end = [&](const records::Period& period) {
      ends[cluster.name] = period.covered.empty() ? period.interval.end : period.covered.back().end;
      return Result<void>();
    };
    TRY(ledger::read_usage(database, {.window = {end - kHour, end}}, cluster.name, note_end));
  }
  return ends;
}

std::optional<Instant> latest(const DataEnds& ends) {
  if (ends.empty()) return std::nullopt;
  return std::ranges::max_element(ends, {}, &DataEnds::value_type::second)->second;
}

Result<void> Asking::read_flags(cli::PricingFlags& pricing, cli::OutputFlags& output,
                                const std::function<void(cli::Command&)>& declare) const {
  pricing = options.pricing;
  output.format_name = default_format;
  cli::Program program("gputally", "");
  cli::Command command = program.root();
  declare(command);
  command.run([] { return cli::Exit::done; });

  // The routes read these themselves.
  const Query flags = query.without({"cluster", "closed", "subject", "workload", "pod", "node"});
  std::vector<std::string> arguments = {"gputally"};
  for (const auto& [name, value] : flags.fields()) {
    // The parser would take the next argument for the value of an empty list.
    if (!value.empty() && value.find_first_not_of(", ") == std::string::npos) {
      return bad_input(name + ": has no value", "Give one, or leave the parameter out.");
    }
    arguments.push_back(std::string("--").append(name).append("=").append(value));
  }
  std::vector<const char*> pointers(arguments.size());
  std::ranges::transform(arguments, pointers.begin(), &std::string::c_str);
  const Result<cli::Exit> parsed = program.run(static_cast<int>(pointers.size()), pointers.data());
  if (!parsed) return bad_input(parsed.error().message, "/api/v1/openapi.yaml lists the values.");
  return {};
}

Result<cli::Configured> Asking::configured(const cli::PricingFlags& pricing) const {
  cli::Configured configured = TRY(pricing.configured_by(config_text));
  narrow(configured.tariff, viewer);
  return configured;
}

Result<cli::Usage> Asking::open_whole(const cli::PricingFlags& pricing) const {
  cli::Configured with = TRY(configured(pricing));
  auto source = TRY(queries::open_ledger(options.ledger, query.get("cluster"), now));
  cli::Usage usage = TRY(pricing.apply(std::move(source), std::move(with)));
  usage.ledger = options.ledger;
  return usage;
}

Result<cli::Usage> Asking::open(const cli::PricingFlags& pricing) const {
  cli::Usage usage = TRY(open_whole(pricing));
  if (!viewer.reads_all) {
    usage.source = narrowed(std::move(usage.source), pods_of(viewer, usage.tariff));
  }
  return usage;
}

queries::Listeners Asking::listeners() const {
  return {.progress = [this](Instant /*done*/) -> Result<void> {
    if (!deadline.passed()) return {};
    return failure("the answer takes over " + format_duration(options.request_time),
                   "Ask for a shorter window, or raise the server's --request-timeout.");
  }};
}

}  // namespace gputally::server
