#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "account/ledger/schema.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/usage_flags.h"
#include "app/queries/ledger_views.h"
#include "app/queries/masking.h"
#include "app/queries/report.h"
#include "app/trace_input/files.h"
#include "app/trace_input/read.h"

namespace gputally::cli {
namespace {

struct Flags {
  SourceFlags source;
  WindowFlags window;
  std::string ledger;
  std::string every;
  std::string shard;
  std::vector<std::string> traces;
  std::vector<std::string> outcomes;
  OutputFlags output;
};

Result<std::unique_ptr<queries::UsageSource>> open_samples(const SourceFlags& flags,
                                                           const Calendar& calendar, Instant now) {
  if (flags.files.empty() == flags.prometheus.empty()) {
    return bad_input("collect needs one source", "Give either FILE... or --prometheus URL.");
  }
  auto source = TRY(flags.open(now, calendar));
  const queries::SourceFacts& facts = source->facts();
  if (facts.snapshot) {
    return bad_input(facts.description + ": this is one moment, and a ledger keeps history",
                     "Collect samples with timestamps that span a minute or more, or bill the "
                     "moment with `gputally report`.");
  }
  if (facts.empty) return std::unexpected(queries::nothing_in(*source, facts.default_window));
  return source;
}

Result<queries::Shard> read_shard(const Flags& flags) {
  if (flags.shard.empty()) return queries::Shard{};
  if (!flags.every.empty()) {
    return bad_input("--shard divides one backfill, and --every follows the present",
                     "Run the shards once, and one collector with --every.");
  }
  const Result<queries::Shard> shard = queries::Shard::parse(flags.shard);
  if (!shard) return std::unexpected(shard.error().at("--shard"));
  return shard;
}

Result<queries::Collected> collect_samples(const Flags& flags, bool only_recent) {
  queries::CollectRequest request{.only_recent = only_recent,
                                  .now = floor_to(current_time(), kSecond),
                                  .shard = TRY(read_shard(flags))};
  const Calendar calendar = TRY(flags.window.calendar());
  const auto source = TRY(open_samples(flags.source, calendar, request.now));
  for (const std::string& warning : source->facts().warnings) {
    print_warning(warning);
  }
  if (!flags.window.text.empty()) {
    request.window = TRY(queries::resolve_window(flags.window.text, calendar, source->facts()));
    // The end that files imply is their last sample, which stands for a while longer.
    const bool open_ended = flags.window.text.end.empty() && flags.window.text.month.empty();
    if (open_ended && source->facts().bounded) request.window->end += kDay;
  }
  sql::Database ledger = TRY(ledger::open_ledger(flags.ledger, ledger::Access::collect));
  queries::Collected collected = TRY([&] {
    const Progress progress({});
    return queries::collect(*source, ledger, request, progress.listeners());
  }());
  if (collected.hours.empty()) {
    print_warning(fmt::format("{} has no GPU metrics to collect{}. {}", source->facts().description,
                              flags.shard.empty() ? "" : " in the days of shard " + flags.shard,
                              source->facts().when_empty));
  }
  return collected;
}

Result<ledger::TraceChanges> collect_traces(const Flags& flags) {
  const MaskFlags& mask = flags.source.mask;
  trace_input::Inputs inputs{flags.traces, flags.outcomes, flags.ledger};
  if (mask.hide) inputs.mask = TRY(mask.key());
  auto collected = trace_input::collect(inputs, TRY(flags.window.calendar()));
  if (!collected) {
    Error& error = collected.error();
    if (mask.hide) error.message = queries::without_quotations(error.message);
    return std::unexpected(error);
  }
  for (const std::string& warning : collected->warnings) {
    print_warning(warning);
  }
  return collected->changes;
}

// The sources are opened anew each round, so that files and tokens that change are read again.
Result<void> collect_once(Flags flags, bool only_recent) {
  std::vector<std::string> samples;
  for (const std::string& path : flags.source.files) {
    (trace_input::holds_traces(path) ? flags.traces : samples).push_back(path);
  }
  flags.source.files = samples;
  const bool has_traces = !flags.traces.empty() || !flags.outcomes.empty();
  if (has_traces && !flags.shard.empty()) {
    return bad_input("--shard divides samples, not traces or verdicts",
                     "Collect those without it.");
  }
  queries::Collected collected;
  if (!has_traces || !samples.empty() || !flags.source.prometheus.empty()) {
    collected = TRY(collect_samples(flags, only_recent));
  } else if (!flags.window.text.empty()) {
    print_warning("The window picks samples only. Traces and verdicts are always stored whole.");
  }
  if (has_traces) collected.traces = TRY(collect_traces(flags));
  return write_result(queries::view(collected, flags.output.format()), flags.output.path);
}

Result<Duration> read_interval(const Flags& flags) {
  const Result<Duration> every = parse_duration(flags.every);
  if (!every) return std::unexpected(every.error().at("--every"));
  if (*every < kSecond) return bad_input("--every: the least is 1s", "5m suits most clusters.");
  const auto has_stdin = [](const auto& paths) { return std::ranges::count(paths, "-") > 0; };
  if (has_stdin(flags.source.files) || has_stdin(flags.traces) || has_stdin(flags.outcomes)) {
    return bad_input("--every cannot read standard input again", "Name a file, or a server.");
  }
  if (!flags.window.text.end.empty() || !flags.window.text.month.empty()) {
    return bad_input("--every follows the present, so its window has no end",
                     "Leave out --end and --month, or collect that window once.");
  }
  return every;
}

Result<Exit> run(Flags flags) {
  if (flags.ledger.empty()) flags.ledger = TRY(read_secret("", "GPUTALLY_LEDGER"));
  if (flags.ledger.empty()) {
    return bad_input("--ledger is required",
                     "Name a file or a postgresql:// URL there, or in GPUTALLY_LEDGER.");
  }
  if (flags.every.empty()) {
    TRY(collect_once(flags, false));
    return Exit::done;
  }
  const Duration every = TRY(read_interval(flags));
  // Every write is atomic, so there is nothing to finish. A container's first process would
  // otherwise ignore these signals.
  for (const int stop : {SIGINT, SIGTERM}) {
    std::signal(stop, [](int /*signal*/) { _exit(0); });
  }
  for (bool caught_up = false;;) {
    const auto next = std::chrono::steady_clock::now() + every;
    const Result<void> round = collect_once(flags, caught_up);
    // A server or disk may recover, and so may a file that was read while being written.
    if (!round && round.error().kind == Error::Kind::bad_input && !caught_up) {
      return std::unexpected(round.error());
    }
    if (!round) print_error(round.error());
    caught_up = caught_up || round.has_value();
    std::this_thread::sleep_until(next);
  }
}

}  // namespace

void add_collect(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("collect", "Keep the history in a ledger, for years");
  command.option(
      "--ledger", "PATH", flags->ledger,
      "An SQLite file, created on first use, or a postgresql:// URL; or set GPUTALLY_LEDGER");
  command.option("--every", "DURATION", flags->every, "Keep collecting, as in 5m, until stopped");
  command.option("--shard", "I/N", flags->shard,
                 "Only every Nth day, as one of N collectors; I counts from 0");
  flags->source.declare_samples(command);
  command.repeated("--traces", "FILE", flags->traces,
                   "Traces or a table of calls; FILE... may name them too");
  command.repeated("--outcomes", "FILE", flags->outcomes, "Verdicts, as trace_id,outcome,verified");
  flags->window.declare(command, "what the ledger lacks; one that is given grows to whole hours");
  flags->output.declare(command, {"table", "json"});
  flags->source.declare_connection(command);
  command.footer("Example: gputally collect --prometheus http://localhost:9090 --ledger gpus.db");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
