#include "app/agent_cli/resource_slices.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

namespace gputally::agent {
namespace {

constexpr Duration kRetryPause = 30 * kSecond;

using Slices = std::map<std::string, kube::Value>;

DraDevices devices_in(const Slices& slices) {
  // While a pool is being republished, only its newest generation counts.
  std::map<std::string, std::optional<double>> newest;
  for (const auto& [name, slice] : slices) {
    const kube::Value pool = slice["spec"]["pool"];
    auto& generation = newest[pool["name"].text()];
    generation = std::max(generation, pool["generation"].number());
  }
  DraDevices devices;
  for (const auto& [name, slice] : slices) {
    const kube::Value pool = slice["spec"]["pool"];
    if (pool["generation"].number() != newest[pool["name"].text()]) continue;
    for (const kube::Value& device : slice["spec"]["devices"].items()) {
      const std::string uuid = device["attributes"]["uuid"]["string"].text();
      if (!uuid.empty()) devices[{pool["name"].text(), device["name"].text()}] = uuid;
    }
  }
  return devices;
}

kube::Observer keeping(Slices& slices) {
  const auto put = [&slices](const kube::Value& slice) {
    slices[slice["metadata"]["name"].text()] = slice;
    return Result<void>();
  };
  const auto remove = [&slices](const kube::Value& slice) {
    slices.erase(slice["metadata"]["name"].text());
    return Result<void>();
  };
  return {.reset = [&slices] { slices.clear(); }, .put = put, .remove = remove};
}

}  // namespace

ResourceSlices::ResourceSlices(kube::Config config, const std::string& node)
    : client_(std::move(config)),
      collection_{
          .api_version = "resource.k8s.io/v1",
          .resource = "resourceslices",
          .field_selector = fmt::format("spec.nodeName={},spec.driver={}", node, kDraDriver)} {}

void ResourceSlices::list_once() {
  Slices slices;
  const Result<void> listed = client_.list(collection_, keeping(slices));
  publish(listed ? Result<DraDevices>(devices_in(slices)) : std::unexpected(listed.error()));
}

void ResourceSlices::follow(const std::stop_token& stop) {
  Slices slices;
  kube::Observer observer = keeping(slices);
  observer.settled = [&] {
    publish(devices_in(slices));
    return Result<void>();
  };
  observer.interrupted = [&](const Error& error) { publish(std::unexpected(error)); };
  while (!stop.stop_requested()) {
    const Result<void> watched = client_.watch(collection_, observer, stop);
    if (watched) continue;
    observer.interrupted(watched.error());
    std::this_thread::sleep_for(kRetryPause);
  }
}

Result<DraDevices> ResourceSlices::devices() const {
  const std::scoped_lock lock(mutex_);
  return devices_;
}

void ResourceSlices::publish(Result<DraDevices> devices) {
  const std::scoped_lock lock(mutex_);
  devices_ = std::move(devices);
}

}  // namespace gputally::agent
