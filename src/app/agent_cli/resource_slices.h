#pragma once

#include <mutex>
#include <stop_token>
#include <string>

#include "account/agent/assignments.h"
#include "io/kube/client.h"

namespace gputally::agent {

// The GPUs that NVIDIA's DRA driver publishes for one node. Any thread may ask for them.
class ResourceSlices {
 public:
  ResourceSlices(kube::Config config, const std::string& node);

  void list_once();
  // Keeps them up to date until `stop`, so that a reading never waits for the API server.
  void follow(const std::stop_token& stop);
  [[nodiscard]] Result<DraDevices> devices() const;

 private:
  void publish(Result<DraDevices> devices);

  kube::Client client_;
  kube::Collection collection_;
  mutable std::mutex mutex_;
  Result<DraDevices> devices_ = failure("the ResourceSlices have not been listed yet");
};

}  // namespace gputally::agent
