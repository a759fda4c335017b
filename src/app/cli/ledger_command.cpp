#include <fmt/core.h>

#include "account/ledger/schema.h"
#include "account/ledger/trace_store.h"
#include "app/cli/close_command.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/usage_flags.h"
#include "app/month_end/closed.h"
#include "app/queries/ledger_views.h"
#include "io/sql/location.h"

namespace gputally::cli {
namespace {

struct Flags {
  std::string ledger;
  std::vector<std::string> paths;  // The ledger's may come first here, in place of --ledger.
  OutputFlags output;
  std::string before;
  WindowFlags window;
  bool dry_run = false;

  void declare(Command& command, const std::string& paths_help) {
    command.rest("PATH", paths, paths_help);
    command.option("--ledger", "PATH", ledger, "The ledger: a file or a postgresql:// URL");
  }

  // The ledger's path, then any others.
  [[nodiscard]] Result<std::vector<std::string>> all_paths(std::size_t count,
                                                           std::string usage) const {
    std::vector<std::string> all = paths;
    if (!ledger.empty()) all.insert(all.begin(), ledger);
    if (all.size() == count) return all;
    return bad_input(all.size() < count ? "a path is missing" : "too many paths were given",
                     "Write: gputally ledger " + std::move(usage));
  }
};

Result<Exit> check(const Flags& flags) {
  const auto paths = TRY(flags.all_paths(1, "check --ledger PATH"));
  sql::Database ledger = TRY(ledger::open_ledger(paths[0], ledger::Access::existing));
  ledger::CheckResult result = TRY(ledger::check(ledger));
  if (result.faults.empty()) result.faults = TRY(month_end::damaged_months(ledger));
  TRY(write_result(queries::view(result, flags.output.format()), flags.output.path));
  return result.faults.empty() ? Exit::done : Exit::failed;
}

Result<Exit> back_up(Flags flags) {
  // The backup is this command's output.
  if (!flags.output.path.empty()) flags.paths.push_back(std::exchange(flags.output.path, {}));
  const auto paths = TRY(flags.all_paths(2, "backup --ledger PATH BACKUP"));
  sql::Database ledger = TRY(ledger::open_ledger(paths[0], ledger::Access::existing));
  TRY(ledger::back_up(ledger, paths[1]));
  TRY(write_result(queries::view_backup(paths[1], flags.output.format()), ""));
  return Exit::done;
}

Result<Exit> copy(const Flags& flags) {
  const auto paths = TRY(flags.all_paths(2, "copy FROM TO"));
  sql::Database ledger = TRY(ledger::open_ledger(paths[0], ledger::Access::existing));
  TRY(ledger::copy(ledger, paths[1]));
  TRY(write_result(queries::view_copy(ledger.path(), sql::shown(paths[1]), flags.output.format()),
                   flags.output.path));
  return Exit::done;
}

Result<Exit> prune(const Flags& flags) {
  const auto paths = TRY(flags.all_paths(1, "prune --ledger PATH --before DATE"));
  const Result<Instant> before = TRY(flags.window.calendar()).parse_time(flags.before);
  if (!before) return std::unexpected(before.error().at("--before"));
  if (*before > current_time()) {
    return bad_input(fmt::format("--before: {} is in the future", rfc3339(*before)),
                     "Check the year. To be rid of all the history, delete the ledger.");
  }
  const auto access = flags.dry_run ? ledger::Access::existing : ledger::Access::change;
  sql::Database ledger = TRY(ledger::open_ledger(paths[0], access));
  const auto pruning = flags.dry_run ? ledger::Pruning::dry_run : ledger::Pruning::for_real;
  const std::int64_t hours = TRY(ledger::prune(ledger, *before, pruning));
  const std::int64_t traces = TRY(ledger::prune_traces(ledger, *before, pruning));
  TRY(write_result(queries::view_pruning(hours, *before, pruning, flags.output.format(), traces),
                   flags.output.path));
  return Exit::done;
}

}  // namespace

void add_ledger(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command ledger =
      program.subcommand("ledger", "Close a month, or check, back up, copy or prune a ledger");
  add_close(ledger);

  Command checking =
      ledger.subcommand("check", "Verify every hour, and list those never collected");
  flags->declare(checking, "The ledger, in place of --ledger");
  flags->output.declare(checking, {"table", "json"});
  checking.run([flags] { return check(*flags); });

  Command backing_up =
      ledger.subcommand("backup", "Copy it safely, even while it is being written");
  flags->declare(backing_up, "The new file, which --output may name instead");
  flags->output.declare(backing_up, {"table", "json"});
  backing_up.run([flags] { return back_up(*flags); });

  Command copying = ledger.subcommand("copy", "Copy it between a file and PostgreSQL, either way");
  flags->declare(copying,
                 "FROM, unless --ledger names it, and TO: a new file or an empty database");
  flags->output.declare(copying, {"table", "json"});
  copying.footer("Example: gputally ledger copy gpus.db postgresql://gputally@db/gpus");
  copying.run([flags] { return copy(*flags); });

  Command pruning = ledger.subcommand("prune", "Remove old hours and traces, for good");
  flags->declare(pruning, "The ledger, in place of --ledger");
  pruning.required("--before", "TIME", flags->before, "As in 2025-01-01");
  pruning.option("--timezone", "ZONE", flags->window.timezone, "Of that date (default: UTC)");
  pruning.flag("--dry-run", flags->dry_run, "Only say how much would go");
  flags->output.declare(pruning, {"table", "json"});
  pruning.run([flags] { return prune(*flags); });
}

}  // namespace gputally::cli
