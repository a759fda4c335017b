#pragma once

#include <memory>
#include <optional>
#include <string>

#include "account/agent/node.h"
#include "app/agent_cli/resource_slices.h"
#include "io/nvml/driver.h"

namespace gputally::agent {

struct Sources {
  std::string nvml_library;
  std::string smi_xml;  // In place of the driver, if not empty.
  std::string host_root;
  std::string kubelet_socket;
  Duration timeout{};
  std::optional<Mask> mask;
  std::shared_ptr<ResourceSlices> slices;  // Null without --dra.
};

// Takes readings. A source that fails becomes a fault, and the others go on.
class Sensor {
 public:
  explicit Sensor(Sources sources);

  // Fails only if the XML file is bad.
  Result<Node> read();

 private:
  DraDevices dra_devices(Node& node) const;

  Sources sources_;
  nvml::Driver driver_;
  Host host_;
};

// What is wrong, and the next thing to try.
Error as_error(const nvml::Fault& fault);
std::string as_warning(const nvml::Fault& fault);

}  // namespace gputally::agent
