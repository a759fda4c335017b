#include "app/agent_cli/sensor.h"

#include <fmt/core.h>

#include "io/nvml/smi_xml.h"

namespace gputally::agent {
namespace {

constexpr std::pair<std::string_view, std::string_view> kHints[] = {
    {"no_driver",
     "Check that nvidia-smi works here. In a container, use NVIDIA's runtime or --nvml-library. "
     "--smi-xml reads saved `nvidia-smi -q -x` output instead."},
    {"no_cards", "In a container, set NVIDIA_VISIBLE_DEVICES=all."},
    {"old_driver", "Upgrade NVIDIA's driver."},
    {"no_permission", "Check access to /dev/nvidia*, and for MIG see docs/agent.md."},
    {"card_lost", "Look for Xid messages in the kernel's log."},
    {"driver_error", "Try nvidia-smi on the node; if that works, restart this container."},
    {"driver_hung", "Try nvidia-smi; if that is only slow, raise --timeout."},
    {"driver_crashed", "Try nvidia-smi on the node."},
    {"pids_hidden", "No process gets a pod. Run on the host, or with hostPID: true."},
    {"process_gone", "If this lasts, check that --host-root has the node's proc/."},
    {"kubelet_unreachable", "Assignments are not known. On a node, check --kubelet-socket."},
    {"kubelet_not_ready", "If this lasts, check the device plug-in, or under DRA use --dra."},
    {"claim_unresolved", "Assignments are not known. --dra looks devices up in ResourceSlices."},
};

}  // namespace

Sensor::Sensor(Sources sources)
    : sources_(std::move(sources)),
      driver_(sources_.nvml_library, sources_.timeout),
      host_(sources_.host_root) {}

DraDevices Sensor::dra_devices(Node& node) const {
  if (!sources_.slices) return {};
  Result<DraDevices> devices = sources_.slices->devices();
  if (devices) return *std::move(devices);
  const Error& error = devices.error();
  const std::string advice = error.hint.empty() ? "" : ". " + error.hint;
  node.faults.push_back({"api_unreachable", error.message + advice});
  return {};
}

Result<Node> Sensor::read() {
  const bool live = sources_.smi_xml.empty();
  const std::optional<double> listed_at = live ? host_.uptime() : std::nullopt;
  nvml::Reading reading = live ? driver_.read() : TRY(nvml::read_smi_xml(sources_.smi_xml));
  Node node{.cards = std::move(reading.cards), .faults = std::move(reading.faults)};

  // In this order no pod looks like a trespasser for starting or ending in mid-reading: it was
  // assigned before the driver saw it, and its processes are gone before the kubelet forgets it.
  const auto resources = kubelet::read_resources(sources_.kubelet_socket, sources_.timeout);
  look_up_owners(node, host_, listed_at);

  if (resources) {
    assign(node, *resources, dra_devices(node));
  } else {
    node.faults.push_back(
        {"kubelet_unreachable", resources.error().at(sources_.kubelet_socket).message});
  }
  if (sources_.mask) mask_names(node, *sources_.mask);
  return node;
}

Error as_error(const nvml::Fault& fault) {
  Error error{.message = fault.message};
  for (const auto& [kind, hint] : kHints) {
    if (kind == fault.kind) error.hint = hint;
  }
  return fault.card ? error.at(fmt::format("GPU {}", *fault.card)) : error;
}

std::string as_warning(const nvml::Fault& fault) {
  const Error error = as_error(fault);
  return error.hint.empty() ? error.message : error.message + ". " + error.hint;
}

}  // namespace gputally::agent
