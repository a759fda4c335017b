#include "account/audit/routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::audit {
namespace {

constexpr std::string_view kRequest = "request nvidia.com/gpu in resources.limits";

// Enough for the UUIDs of sixteen cards.
std::string clipped(const std::string& text) {
  constexpr std::size_t kLongest = 700;
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

// Versions of the toolkit disagree about a mixture such as "all,none", so that counts.
bool names_a_card(std::string_view value) {
  return std::ranges::any_of(split(value, ", \t\n"),
                             [](std::string_view one) { return one != "none" && one != "void"; });
}

class RouteFinder {
 public:
  RouteFinder(const Pod& pod, const std::optional<Toolkit>& toolkit)
      : pod_(pod), toolkit_(toolkit) {}

  std::vector<Route> find() {
    for (const Container& container : pod_.containers) {
      by_variable(container);
      by_privilege(container);
      by_device_files(container);
      by_device_list(container);
      by_runtime_class(container);
    }
    by_cdi();
    return std::move(routes_);
  }

 private:
  [[nodiscard]] std::string what_closes_variable(const Container& container) const {
    const bool trusted = container.privileged || container.sys_admin;
    if (!toolkit_ || toolkit_->accepts_variable || trusted) return "";
    return fmt::format("{} = false", kVariableSetting);
  }

  void by_variable(const Container& container) {
    // KAI hands a sharer its card through this variable, from a ConfigMap.
    if (container.variable_hidden && pod_.kai_fraction) return;
    if (!container.variable_hidden && !names_a_card(container.variable.value_or(""))) return;
    std::string detail =
        container.variable_hidden
            ? fmt::format("sets {} from a reference that cannot be seen", kVariable)
            : fmt::format("sets {}={}", kVariable, clipped(*container.variable));
    if (container.asks_for_gpu) detail += ", which overrides the cards that it was given";
    routes_.push_back(
        {.container = container.name,
         .cause = Cause::variable,
         .certain = !container.variable_hidden,
         .detail = std::move(detail),
         .fix = container.asks_for_gpu
                    ? fmt::format("Remove {} from env: the device plugin sets it.", kVariable)
                    : fmt::format("Remove {} from env and {}, or set it to void.", kVariable,
                                  kRequest),
         .closed_by = what_closes_variable(container)});
  }

  void by_privilege(const Container& container) {
    if (!container.privileged) return;
    routes_.push_back({.container = container.name,
                       .cause = Cause::privileged,
                       .detail = "is privileged, so it has every device of its node",
                       .fix = "Remove securityContext.privileged and add only the capabilities "
                              "that it needs. For a system pod, use --exempt."});
  }

  void by_device_files(const Container& container) {
    std::vector<std::string> paths;
    for (const Mount& mount : container.mounts) {
      const std::string& path = mount.host_path;
      if (path == "/dev" || path.starts_with("/dev/nvidia")) paths.push_back(clipped(path));
    }
    if (paths.empty()) return;
    routes_.push_back({.container = container.name,
                       .cause = Cause::device,
                       // Otherwise the node's device cgroup decides whether the files open.
                       .certain = container.privileged,
                       .detail = "mounts the node's " + list_names(paths),
                       .fix = fmt::format("Remove the hostPath volume, and {}.", kRequest)});
  }

  void by_device_list(const Container& container) {
    std::vector<std::string> paths;
    for (const Mount& mount : container.mounts) {
      if (is_within(mount.path, kDeviceList)) {
        paths.push_back(clipped(mount.path));
      } else if (is_within(mount.host_path, kDeviceList)) {
        paths.push_back(clipped(mount.host_path));
      }
    }
    if (paths.empty()) return;
    const bool closed = toolkit_ && !toolkit_->accepts_mounts;
    routes_.push_back({.container = container.name,
                       .cause = Cause::device,
                       .certain = toolkit_.has_value(),
                       .detail = "asks the toolkit for cards by mounting " + list_names(paths),
                       .fix = fmt::format("Remove the mount, and {}.", kRequest),
                       .closed_by = closed ? fmt::format("{} = false", kMountsSetting) : ""});
  }

  // A pod with a request has the class for that, and its sidecars are seldom CUDA images.
  void by_runtime_class(const Container& container) {
    if (!pod_.runtime_class.starts_with("nvidia")) return;
    if (container.variable || container.privileged || pod_.asks_for_gpu()) return;
    routes_.push_back(
        {.container = container.name,
         .cause = Cause::runtime,
         .certain = false,
         .detail = fmt::format("has runtimeClassName {} and no GPU request, so a CUDA image gets "
                               "every card",
                               clipped(pod_.runtime_class)),
         .fix = fmt::format("Remove runtimeClassName, set {}=void, or {}.", kVariable, kRequest),
         .closed_by = what_closes_variable(container)});
  }

  void by_cdi() {
    if (pod_.cdi_devices.empty()) return;
    routes_.push_back(
        {.cause = Cause::device,
         .detail = "asks by CDI annotation for " + clipped(list_names(pod_.cdi_devices)),
         .fix = fmt::format("Remove the cdi.k8s.io annotation, and {}.", kRequest)});
  }

  const Pod& pod_;
  const std::optional<Toolkit>& toolkit_;
  std::vector<Route> routes_;
};

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr std::string_view kNames[] = {"variable", "privileged", "device", "runtime",
                                         "unexplained"};
  return kNames[static_cast<std::size_t>(cause)];
}

std::vector<Route> routes_of(const Pod& pod, const std::optional<Toolkit>& toolkit) {
  return RouteFinder(pod, toolkit).find();
}

Route unexplained_route(const Pod* pod) {
  if (pod == nullptr) {
    return {.detail = "is not among the pods that were read, so it may have been deleted",
            .fix = fmt::format("Find what made it, and have that {}.", kRequest)};
  }
  return {.detail = fmt::format("has a spec that does not explain it: its image or envFrom "
                                "probably sets {}",
                                kVariable),
          .fix = fmt::format("In each container without a GPU request, set {}=void, or {}.",
                             kVariable, kRequest)};
}

}  // namespace gputally::audit
