#include <algorithm>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/usage_flags.h"
#include "app/queries/audit.h"
#include "base/core/spelling.h"

namespace gputally::cli {
namespace {

using queries::Format;

struct Flags {
  std::vector<std::string> files;
  kube::Choice cluster;
  bool watch = false;
  std::string runtime_config;
  std::vector<std::string> exempt;
  SourceFlags metrics;
  WindowFlags window;
  OutputFlags output;

  [[nodiscard]] bool has_metrics() const {
    return !metrics.files.empty() || !metrics.prometheus.empty() || !metrics.ledger.empty();
  }
};

Result<void> check(const Flags& flags) {
  const bool names_cluster = !flags.cluster.kubeconfig.empty() || !flags.cluster.context.empty();
  if (!flags.files.empty() && (flags.watch || names_cluster)) {
    return bad_input("FILE was given with --kubeconfig, --context or --watch",
                     "Those are for a live cluster. Leave out one or the other.");
  }
  if (!flags.has_metrics() && !flags.window.text.empty()) {
    return bad_input("a window was given, and no metrics",
                     "Add --prometheus, --metrics or --ledger.");
  }
  if (flags.output.fail_on == "using" && !flags.has_metrics()) {
    return bad_input("--fail-on using needs the agent's metrics",
                     "Add --prometheus, --metrics or --ledger, or use --fail-on can-see.");
  }
  if (std::ranges::count(flags.files, "-") + std::ranges::count(flags.metrics.files, "-") > 1) {
    return bad_input("standard input was given twice", "Save one of the two to a file.");
  }
  if (flags.watch && flags.output.format() == Format::csv && flags.output.path.empty()) {
    return bad_input("--watch cannot print CSV", "Use --format json, or add --output FILE.");
  }
  return {};
}

Result<audit::Settings> settings_of(const Flags& flags) {
  audit::Settings settings{.exempt = flags.exempt,
                           .key = TRY(flags.metrics.mask.key()),
                           .mask = flags.metrics.mask.hide};
  if (!flags.runtime_config.empty()) {
    settings.toolkit = TRY(queries::read_toolkit_file(flags.runtime_config));
  }
  return settings;
}

// What the agent saw, if its metrics were given.
struct Seen {
  std::optional<audit::Activity> activity;
  queries::ViewOptions view;
  Instant read_at;
};

Result<Seen> read_metrics(const Flags& flags, std::string pods_source) {
  Seen seen{.view = {.source = std::move(pods_source)}, .read_at = current_time()};
  if (!flags.has_metrics()) return seen;
  const Calendar calendar = TRY(flags.window.calendar());
  const auto source = TRY(flags.metrics.open(seen.read_at, calendar));
  queries::WindowText text = flags.window.text;
  if (text.empty() && flags.metrics.files.empty()) text.last = "1h";
  const Interval window = TRY(queries::resolve_window(text, calendar, source->facts()));
  const Progress progress(window);
  seen.activity = TRY(queries::read_activity(*source, window, progress.listeners()));
  if (flags.output.fail_on == "using" && seen.activity->nodes.empty()) {
    return failure(
        source->facts().description +
            ": nothing from gputally-agent in the window, so --fail-on using cannot tell",
        "Check that the agent runs and is scraped, or choose another window.");
  }
  seen.view.simulated = source->facts().simulated;
  seen.view.source += ", with " + source->facts().description;
  return seen;
}

Exit exit_for(const audit::Report& report, const Flags& flags) {
  const std::string& condition = flags.output.fail_on;
  const auto meets = [&](const audit::Finding& one) { return one.use || condition != "using"; };
  const bool met = !condition.empty() && std::ranges::any_of(report.findings, meets);
  return met ? Exit::condition_met : Exit::done;
}

Result<Exit> run_once(const Flags& flags, const audit::Settings& settings,
                      const audit::Inventory& inventory, std::string source) {
  const Seen seen = TRY(read_metrics(flags, std::move(source)));
  const audit::Report report = audit::audit(inventory, seen.activity, settings);
  const Format format = flags.output.format();
  TRY(write_result(queries::view(report, format, seen.view), flags.output.path));
  for (const std::string& blind_spot : report.blind_spots) {
    if (format == Format::csv) print_note("Cannot see: " + blind_spot);
  }
  return exit_for(report, flags);
}

// Prints the report, and then what changes.
class Watcher {
 public:
  Watcher(const Flags& flags, const audit::Settings& settings, const kube::Client& cluster)
      : flags_(flags), settings_(settings), cluster_(cluster) {}

  Result<Exit> run() {
    seen_ = TRY(read_metrics(flags_, cluster_.server()));
    const auto look = [this](const audit::Inventory& inventory) -> Result<bool> {
      refresh_metrics();
      audit::Report report = audit::audit(inventory, seen_.activity, settings_);
      TRY(show(report));
      last_ = std::move(report);
      return exit_for(*last_, flags_) == Exit::done;
    };
    TRY(queries::watch_inventory(cluster_, look, print_warning));
    return Exit::condition_met;
  }

 private:
  void refresh_metrics() {
    if (!flags_.metrics.files.empty() || current_time() - seen_.read_at < kMinute) return;
    Result<Seen> fresh = read_metrics(flags_, cluster_.server());
    if (!fresh) print_warning(fresh.error().message + ". Keeping the last reading of use.");
    if (fresh) seen_ = *std::move(fresh);
    seen_.read_at = current_time();
  }

  [[nodiscard]] Result<void> show(const audit::Report& report) const {
    if (last_ && last_->findings == report.findings) return {};
    const std::string& path = flags_.output.path;
    const Format format = flags_.output.format();
    const bool to_file = !path.empty() && path != "-";
    if (last_ && format == Format::table && !to_file) {
      return write_result(queries::view_changes(*last_, report, current_time()), path);
    }
    return write_result(queries::view(report, format, seen_.view, !to_file), path);
  }

  const Flags& flags_;
  const audit::Settings& settings_;
  const kube::Client& cluster_;
  Seen seen_;
  std::optional<audit::Report> last_;
};

Result<Exit> run(const Flags& flags) {
  TRY(check(flags));
  const audit::Settings settings = TRY(settings_of(flags));
  if (!flags.files.empty()) {
    std::vector<std::string> names = flags.files;
    std::ranges::replace(names, "-", "standard input");
    return run_once(flags, settings, TRY(queries::read_inventory(flags.files)), list_names(names));
  }
  Result<kube::Config> config =
      kube::load_config(flags.cluster, kube::Surroundings::of_this_process());
  if (!config) config.error().hint += " Or give saved pods: gputally audit pods.json";
  const kube::Client cluster(TRY(std::move(config)));
  if (flags.watch) return Watcher(flags, settings, cluster).run();
  return run_once(flags, settings, TRY(queries::read_inventory(cluster)), cluster.server());
}

void declare_metrics(Command& command, SourceFlags& metrics) {
  command.section("The agent's metrics, to tell who is using a card");
  command.option("--prometheus", "URL", metrics.prometheus, "A Prometheus-compatible server");
  command.repeated("--metrics", "FILE", metrics.files, "Saved metrics");
  command.option("--ledger", "PATH", metrics.ledger, "The history that `collect` keeps");
  command.option("--selector", "MATCHERS", metrics.selector, "Only these series");
  command.option("--cluster", "NAME", metrics.cluster, "One cluster of a ledger");
}

}  // namespace

void add_audit(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.subcommand("audit", "Pods that can see GPUs that they were not given");
  command.rest("FILE", flags->files,
               "From `kubectl get pods,nodes -A -o json`; - is standard input");
  command.section("Live cluster (without FILE)");
  command.option("--kubeconfig", "FILE", flags->cluster.kubeconfig, "Default: as kubectl finds it");
  command.option("--context", "NAME", flags->cluster.context, "Default: the current one");
  command.flag("--watch", flags->watch, "Keep running, and print what changes");
  command.section("Rules");
  command.option("--runtime-config", "FILE", flags->runtime_config,
                 "The NVIDIA container toolkit's config.toml");
  command.list("--exempt", "NAMESPACE[/POD]", flags->exempt,
               "No findings for these; * is any text");
  declare_metrics(command, flags->metrics);
  flags->window.declare(command, "all that files hold, otherwise the last hour");
  flags->output.declare(command, {"table", "json", "csv"});
  command.choice("--fail-on", {"can-see", "using", "any", "findings"}, flags->output.fail_on,
                 "Exit with 3 on any finding, or only on use");
  flags->metrics.mask.declare(command);
  flags->metrics.declare_connection(command);
  command.footer("Example: kubectl get pods,nodes -A -o json | gputally audit -");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
