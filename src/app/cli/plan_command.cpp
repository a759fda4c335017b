#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/cli/time_limit.h"
#include "app/cli/usage_flags.h"
#include "app/job_file/job_file.h"
#include "app/plan/release.h"
#include "app/plan/words.h"

namespace gputally::cli {
namespace {

using queries::Format;

struct Flags {
  std::string jobs;
  std::vector<std::string> gpus;
  std::string margin = "0";
  std::string node_size;
  std::string date;
  std::string time_limit = "10s";

  std::string capacity;
  SourceFlags history;
  WindowFlags window;
  std::vector<std::string> keep_for;
  std::vector<std::string> batch;

  bool kueue = false;
  std::string queue = plan::QueueNames().queue;
  bool cluster = false;
  bool apply = false;
  bool once = false;
  std::string name_space;
  kube::Choice choice;
  OutputFlags output;

  [[nodiscard]] bool has_history() const {
    return !history.files.empty() || !history.prometheus.empty() || !history.ledger.empty();
  }
};

bool is_kubernetes_name(std::string_view name) {
  return name.size() <= 63 && !name.starts_with('-') && !name.ends_with('-') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

Result<void> check(const Flags& flags) {
  struct Rule {
    bool broken;
    const char* cause;
    const char* hint;
  };
  const bool history = flags.has_history();
  const Format format = flags.output.format();
  const Rule rules[] = {
      {flags.jobs.empty() == !flags.cluster, "plan takes either a file of jobs or --cluster",
       "Try: gputally plan examples/jobs.csv"},
      {flags.apply && !flags.cluster, "--apply releases the Jobs of a cluster",
       "Give --cluster in place of the file."},
      {flags.once && !flags.apply, "--once is for --apply", "Leave it out."},
      {!flags.cluster && (!flags.choice.kubeconfig.empty() || !flags.choice.context.empty()),
       "--kubeconfig and --context are for --cluster", "Leave them out."},
      {flags.cluster && (history || !flags.capacity.empty() || !flags.date.empty()),
       "--cluster plans from now, on the cards that are free in the cluster",
       "Leave out --capacity, --date and the usage history. --gpus sets a quota."},
      {history && !flags.capacity.empty(), "both --capacity and a usage history were given",
       "Give one of the two."},
      {!history && (!flags.window.text.empty() || !flags.keep_for.empty() || !flags.batch.empty()),
       "a window or namespaces were given, and no usage history",
       "Add --prometheus, --ledger or files of metrics."},
      {flags.kueue && (flags.apply || format != Format::table), "--kueue only writes YAML",
       "Leave out --apply and --format."},
      {flags.apply && (format == Format::csv || format == Format::html ||
                       !flags.output.path.empty() || !flags.output.fail_on.empty()),
       "--apply prints a line for each release",
       "Leave out --output and --fail-on, and use --format table or json."},
      {flags.queue.empty() || !is_kubernetes_name(flags.queue) ||
           !is_kubernetes_name(flags.name_space),
       "--queue or --namespace is not a Kubernetes name",
       "Use up to 63 lower-case letters, digits and dashes."},
      {flags.jobs == "-" &&
           (flags.capacity == "-" || std::ranges::count(flags.history.files, "-") > 0),
       "standard input was given twice", "Save one of the two to a file."},
  };
  for (const Rule& rule : rules) {
    if (rule.broken) return bad_input(rule.cause, rule.hint);
  }
  return {};
}

template <class T>
Result<T> of_flag(std::string_view flag, Result<T> read) {
  return read ? std::move(read) : std::unexpected(read.error().at(flag));
}

// What the flags say about files and clusters alike.
struct Settings {
  TimeLimit limit;
  Calendar calendar;
  plan::Margin margin;
  plan::Pools pools;
  int node_size = 0;
};

Result<Settings> settings_of(const Flags& flags) {
  Settings settings{TRY(TimeLimit::parse(flags.time_limit)), TRY(flags.window.calendar()),
                    TRY(of_flag("--margin", plan::Margin::parse(flags.margin))),
                    TRY(plan::parse_pools(flags.gpus))};
  if (!flags.node_size.empty()) {
    settings.node_size = TRY(of_flag("--node-size", plan::parse_gpus(flags.node_size, 1, 1024)));
  }
  return settings;
}

Result<void> take_pools_from_history(const Flags& flags, plan::Planned& planned) {
  const auto source = TRY(flags.history.open(current_time(), planned.calendar));
  const Interval window =
      TRY(queries::resolve_window(flags.window.text, planned.calendar, source->facts()));
  const Progress progress(window);
  const plan::HistoryRequest request{window, plan::horizon_of(planned.problem.jobs),
                                     planned.calendar, flags.keep_for, flags.batch};
  return plan::use_history(planned, *source, request, progress.listeners());
}

Result<plan::Planned> plan_file(const Flags& flags, Settings settings) {
  plan::JobOptions options{.calendar = settings.calendar,
                           .now = ceil_to(current_time(), kMinute),
                           .margin = settings.margin};
  if (!flags.date.empty()) {
    options.day = TRY(of_flag("--date", options.calendar.parse_time(flags.date)));
    options.now = *options.day;
  }
  plan::JobFile file = TRY(plan::read_job_file(flags.jobs, options));
  std::ranges::for_each(file.warnings, print_warning);
  plan::Planned planned{.problem = {std::move(file.jobs), settings.pools, settings.node_size},
                        .calendar = settings.calendar,
                        .notes = std::move(file.notes),
                        .view = {.source = flags.jobs == "-" ? "standard input" : flags.jobs}};
  planning::Problem& problem = planned.problem;
  if (!flags.capacity.empty()) {
    problem.pools = TRY(plan::read_capacity_table(flags.capacity, settings.pools,
                                                  plan::horizon_of(problem.jobs), options.calendar,
                                                  options.now));
  }
  if (flags.has_history()) {
    TRY(take_pools_from_history(flags, planned));
    settings.limit.restart();
  }
  problem.time_limit = settings.limit.left_to_search(3 * std::ssize(problem.jobs));
  planned.plan = TRY(planning::plan(problem));
  return planned;
}

Result<Exit> deliver(const Flags& flags, const plan::Planned& planned) {
  const Format format = flags.output.format();
  const bool fits = planned.plan.verdict == planning::Verdict::fits;
  plan::QueueNames names{.queue = flags.queue};
  if (!flags.name_space.empty()) names.name_space = flags.name_space;
  TRY(write_result(flags.kueue ? plan::kueue_objects(planned, names) : plan::view(planned, format),
                   flags.output.path));
  if (flags.kueue || format == Format::csv) {
    if (!fits) print_warning(plan::verdict_words(planned));
    std::ranges::for_each(planned.notes, print_note);
  }
  return !fits && !flags.output.fail_on.empty() ? Exit::condition_met : Exit::done;
}

Result<Exit> apply(const Flags& flags, const kube::Client& cluster,
                   const plan::ClusterRequest& request) {
  const auto released = [&](const plan::ClusterJob& job, Instant now) {
    return write_result(plan::release_line(job, now, flags.output.format()), "");
  };
  const plan::ReleaseListeners listeners{released, print_warning, print_error};
  if (flags.once) {
    TRY(plan::release_due(cluster, request, listeners));
    return Exit::done;
  }
  // Each release is one request, so there is nothing to finish.
  for (const int stop : {SIGINT, SIGTERM}) {
    std::signal(stop, [](int /*signal*/) { _exit(0); });
  }
  print_note(
      fmt::format("Releasing Jobs in {} as their turns come, until stopped.", cluster.server()));
  TRY(plan::keep_releasing(cluster, request, listeners));
  return Exit::done;
}

Result<Exit> run_on_cluster(const Flags& flags, const Settings& settings) {
  const kube::Client cluster(
      TRY(kube::load_config(flags.choice, kube::Surroundings::of_this_process())));
  plan::ClusterRequest request{
      .scope = {flags.name_space, settings.pools.empty(), settings.calendar, settings.margin},
      .pools = settings.pools,
      .node_size = settings.node_size,
      .time_limit = settings.limit.left_to_search(0),
      .to_release = flags.apply};
  if (flags.apply) return apply(flags, cluster, request);

  const plan::ClusterState state = TRY(plan::read_cluster(cluster, request.scope));
  request.time_limit = settings.limit.left_to_search(std::ssize(state.jobs));
  plan::Planned planned =
      TRY(plan::plan_cluster(state, request, floor_to(current_time(), kSecond))).planned;
  planned.view.source = cluster.server();
  return deliver(flags, planned);
}

Result<Exit> run(const Flags& flags) {
  TRY(check(flags));
  const Settings settings = TRY(settings_of(flags));
  if (flags.cluster) return run_on_cluster(flags, settings);
  return deliver(flags, TRY(plan_file(flags, settings)));
}

void declare_capacity(Command& command, Flags& flags) {
  command.section("Cards that vary over time");
  command.option("--capacity", "FILE", flags.capacity, "A table of from, until and free gpus");
  command.option("--prometheus", "URL", flags.history.prometheus,
                 "Use what others left free in this usage history");
  command.option("--ledger", "PATH", flags.history.ledger, "The same from a ledger");
  command.option("--selector", "MATCHERS", flags.history.selector, "Only these series");
  command.option("--ledger-cluster", "NAME", flags.history.cluster, "One cluster of a ledger");
  command.list("--keep-for", "NAMESPACE", flags.keep_for,
               "Only these keep their cards, such as inference (default: all)");
  command.list("--batch-namespace", "NAMESPACE", flags.batch,
               "These ran the jobs so far, so their cards count as free");
  flags.window.declare(command, "all history that files hold, otherwise the last 7 days");
}

void declare_kubernetes(Command& command, Flags& flags) {
  command.section("Kubernetes");
  command.flag("--kueue", flags.kueue, "Write Kueue's queue objects for the plan");
  command.option("--queue", "NAME", flags.queue, "Their name (default: gputally-plan)");
  command.flag("--cluster", flags.cluster, "Plan the waiting Jobs of a cluster, in place of JOBS");
  command.flag("--apply", flags.apply, "Release each Job when its turn comes, until stopped");
  command.flag("--once", flags.once, "Release those that are due now, and end");
  command.option("--namespace,-n", "NAME", flags.name_space,
                 "Of the Jobs (default: all), or of the LocalQueue");
  command.option("--kubeconfig", "FILE", flags.choice.kubeconfig, "Default: as kubectl finds it");
  command.option("--context", "NAME", flags.choice.context, "Default: the current one");
}

}  // namespace

void add_plan(Command program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.subcommand("plan", "Whether jobs meet their deadlines, and on how few GPUs");
  command.option("JOBS", " ", flags->jobs,
                 "CSV or YAML of name, gpus, ready, runtime and deadline; - is standard input");
  command.rest("FILE", flags->history.files, "Saved metrics, to use only what others left free");
  command.list("--gpus", "N", flags->gpus, "The pool: 8, or H100=8,L4=4 (default: the fewest)");
  command.option("--margin", "MARGIN", flags->margin, "Added to each runtime, as in 20% or 10m");
  command.option("--node-size", "N", flags->node_size,
                 "Cards in a node: a job lies within one, or takes whole ones");
  command.option("--date", "DATE", flags->date, "The day of times such as 12:00 (default: today)");
  command.option("--time-limit", "TIME", flags->time_limit,
                 "When to settle for the best plan so far (default: 10s)");
  declare_capacity(command, *flags);
  declare_kubernetes(command, *flags);
  flags->output.declare(command, {"table", "json", "csv", "html"});
  command.choice("--fail-on", {"does-not-fit"}, flags->output.fail_on,
                 "Exit with 3 unless the jobs are shown to fit");
  flags->history.declare_connection(command);
  command.footer("Example: gputally plan examples/jobs.csv --gpus 8");
  command.run([flags] { return run(*flags); });
}

}  // namespace gputally::cli
