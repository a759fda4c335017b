#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <csignal>
#include <cstdlib>
#include <exception>

#include "account/agent/metrics.h"
#include "app/agent_cli/serve.h"
#include "app/agent_cli/snapshot_views.h"
#include "app/terminal/flags.h"
#include "app/terminal/messages.h"
#include "base/core/calendar.h"
#include "base/core/text.h"
#include "io/nvml/smi_xml.h"

namespace gputally::agent {
namespace {

using cli::Exit;

constexpr Duration kShortestTime{100};

struct Flags {
  std::string node;
  std::string host_root = "/";
  std::string kubelet_socket;
  std::string nvml_library = "libnvidia-ml.so.1";
  std::string smi_xml;
  std::string timeout = "5s";
  bool dra = false;
  std::string kubeconfig;
  bool mask = false;
  std::string mask_key_file;

  std::string listen = "127.0.0.1:9477";
  std::string interval = "10s";

  std::string format = "table";
  std::string output;
};

void add_source_flags(cli::Command& command, Flags& flags) {
  command.section("Sources");
  command.option("--node", "NAME", flags.node, "The node's name (NODE_NAME, else the host's)");
  command.option("--host-root", "DIR", flags.host_root, "Where proc/ and var/lib/kubelet/ are (/)");
  command.option("--kubelet-socket", "PATH", flags.kubelet_socket,
                 "The PodResources socket, if it is elsewhere");
  command.option("--nvml-library", "FILE", flags.nvml_library, "NVML (libnvidia-ml.so.1)");
  command.option("--smi-xml", "FILE", flags.smi_xml,
                 "Read `nvidia-smi -q -x` output in place of the driver");
  command.option("--timeout", "TIME", flags.timeout,
                 "How long a card or the kubelet may take (5s)");
  command.flag("--dra", flags.dra, "Look up DRA devices in the API server's ResourceSlices");
  command.option("--kubeconfig", "FILE", flags.kubeconfig, "For --dra, outside a pod");
  command.section("Privacy");
  command.flag("--mask", flags.mask, "Replace pod and namespace names with keyed hashes");
  command.option("--mask-key-file", "FILE", flags.mask_key_file,
                 "The key for --mask (else GPUTALLY_MASK_KEY)");
}

Result<Duration> time_flag(const std::string& flag, const std::string& text) {
  const Result<Duration> time = parse_duration(text);
  if (!time) return std::unexpected(time.error().at(flag));
  if (*time >= kShortestTime && *time <= kHour) return *time;
  return bad_input(fmt::format("{}: {} is out of range", flag, text), "Give from 0.1s to 1h.");
}

std::string node_name(const Flags& flags) {
  if (!flags.node.empty()) return printable(flags.node);
  const char* from_pod = std::getenv("NODE_NAME");
  if (from_pod != nullptr && *from_pod != '\0') return printable(from_pod);
  utsname system{};
  uname(&system);
  return printable(system.nodename);
}

Result<Sources> sources_of(const Flags& flags) {
  if (struct stat root{}; stat(flags.host_root.c_str(), &root) != 0 || !S_ISDIR(root.st_mode)) {
    return bad_input(fmt::format("--host-root: {} is not a folder", flags.host_root),
                     "Give the folder that holds the node's proc/.");
  }
  if (!flags.dra && !flags.kubeconfig.empty()) {
    return bad_input("--kubeconfig is only for --dra", "Add --dra, or leave it out.");
  }
  Sources sources{.nvml_library = flags.nvml_library,
                  .smi_xml = flags.smi_xml,
                  .host_root = flags.host_root.substr(0, flags.host_root.find_last_not_of('/') + 1),
                  .kubelet_socket = flags.kubelet_socket,
                  .timeout = TRY(time_flag("--timeout", flags.timeout))};
  if (sources.kubelet_socket.empty()) {
    sources.kubelet_socket = sources.host_root + "/var/lib/kubelet/pod-resources/kubelet.sock";
  }
  if (flags.mask || !flags.mask_key_file.empty())
    sources.mask = TRY(Mask::from(flags.mask_key_file));
  if (flags.dra) {
    kube::Config config = TRY(
        kube::load_config({.kubeconfig = flags.kubeconfig}, kube::Surroundings::of_this_process()));
    sources.slices = std::make_shared<ResourceSlices>(std::move(config), node_name(flags));
  }
  return sources;
}

Result<Exit> run_service(const Flags& flags) {
  const Sources sources = TRY(sources_of(flags));
  const Duration interval = TRY(time_flag("--interval", flags.interval));
  if (flags.smi_xml == "-") {
    return bad_input("--smi-xml: standard input can be read only once", "Give a file.");
  }
  if (!flags.smi_xml.empty()) TRY(nvml::read_smi_xml(flags.smi_xml));
  // A closed log must not end the agent.
  std::signal(SIGPIPE, SIG_IGN);
  return std::unexpected(serve(sources, {flags.listen, node_name(flags), interval}));
}

Result<Exit> run_snapshot(const Flags& flags) {
  const Sources sources = TRY(sources_of(flags));
  if (sources.slices) sources.slices->list_once();
  const Node node = TRY(Sensor(sources).read());
  if (node.cards.empty()) return std::unexpected(as_error(node.faults.at(0)));

  const std::string name = node_name(flags);
  std::string text;
  if (flags.format == "table") text = snapshot_text(node);
  if (flags.format == "json") text = snapshot_json(node, name);
  if (flags.format == "prometheus") text = to_metrics(node, name);
  TRY(cli::write_result(text, flags.output));
  for (const nvml::Fault& fault : node.faults)
    cli::print_warning(as_warning(fault));
  return Exit::done;
}

Result<Exit> run(int argc, const char* const* argv) try {
  Flags flags;
  cli::Program program("gputally-agent", "Which pod holds how much of each GPU on this node.");
  cli::Command root = program.root();

  cli::Command snapshot = root.subcommand("snapshot", "Print one reading");
  snapshot.choice("--format", {"table", "json", "prometheus"}, flags.format, "How to print it");
  snapshot.option("-o,--output", "FILE", flags.output, "Write it to a file");
  add_source_flags(snapshot, flags);
  snapshot.run([&] { return run_snapshot(flags); });

  root.option("--listen", "IP:PORT", flags.listen, "Where to serve (127.0.0.1:9477)");
  root.option("--interval", "TIME", flags.interval, "From one reading to the next (10s)");
  add_source_flags(root, flags);
  root.footer("Without a command it serves /metrics, /healthz and /readyz.");
  root.run([&] { return run_service(flags); });
  return program.run(argc, argv);
} catch (const std::exception& error) {
  return failure(std::string("internal error: ") + error.what(), "Please report this as a bug.");
}

}  // namespace
}  // namespace gputally::agent

int main(int argc, char** argv) {
  using namespace gputally;
  if (argc > 1 && argv[1] == nvml::kProbeFlag) return nvml::run_probe({argv, argv + argc});
  const Result<cli::Exit> exit = agent::run(argc, argv);
  if (exit) return static_cast<int>(*exit);
  cli::print_error(exit.error());
  const bool bad_input = exit.error().kind == Error::Kind::bad_input;
  return static_cast<int>(bad_input ? cli::Exit::bad_input : cli::Exit::failed);
}
