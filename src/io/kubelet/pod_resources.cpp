#include "io/kubelet/pod_resources.h"

#include <protozero/pbf_reader.hpp>

#include "base/core/text.h"
#include "io/kubelet/grpc.h"

// The field numbers are those of k8s.io/kubelet/pkg/apis/podresources/v1/api.proto.
namespace gputally::kubelet {
namespace {

constexpr const char* kNotProtobuf = "the answer is not a PodResources message";

// Every value of a string or message field.
std::vector<std::string_view> all(std::string_view message, protozero::pbf_tag_type field) {
  std::vector<std::string_view> values;
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
    const protozero::data_view value = reader.get_view();
    values.emplace_back(value.data(), value.size());
  }
  return values;
}

std::string text(std::string_view message, protozero::pbf_tag_type field) {
  const std::vector<std::string_view> values = all(message, field);
  return values.empty() ? "" : printable(values.back());
}

void add_devices(std::string_view container_devices, std::vector<Device>& devices) {
  const std::string resource = text(container_devices, 1);
  for (const auto id : all(container_devices, 2))
    devices.push_back({resource, printable(id)});
}

ClaimedDevice claimed_device(std::string_view resource) {
  ClaimedDevice device{text(resource, 2), text(resource, 3), text(resource, 4)};
  for (const auto cdi : all(resource, 1))
    device.cdi_names.push_back(text(cdi, 1));
  return device;
}

Pod pod_of(std::string_view message) {
  Pod pod{.name_space = text(message, 2), .name = text(message, 1)};
  for (const auto container : all(message, 3)) {
    for (const auto devices : all(container, 2))
      add_devices(devices, pod.devices);
    for (const auto claim : all(container, 5)) {
      for (const auto resource : all(claim, 4))
        pod.claimed.push_back(claimed_device(resource));
    }
  }
  return pod;
}

}  // namespace

Result<std::vector<Pod>> decode_pods(std::string_view message) try {
  std::vector<Pod> pods;
  for (const auto pod : all(message, 1))
    pods.push_back(pod_of(pod));
  return pods;
} catch (const protozero::exception&) {
  return failure(kNotProtobuf);
}

Result<std::vector<Device>> decode_offered(std::string_view message) try {
  std::vector<Device> offered;
  for (const auto devices : all(message, 1))
    add_devices(devices, offered);
  return offered;
} catch (const protozero::exception&) {
  return failure(kNotProtobuf);
}

Result<Resources> read_resources(const std::string& socket, Duration timeout) {
  const std::string service = "/v1.PodResourcesLister/";
  Resources resources{.pods = TRY(decode_pods(TRY(call(socket, service + "List", timeout))))};
  if (const auto reply = call(socket, service + "GetAllocatableResources", timeout)) {
    resources.offered = TRY(decode_offered(*reply));
  }
  return resources;
}

}  // namespace gputally::kubelet
