#pragma once

#include <string>

#include "io/kube/config.h"

namespace gputally::kube {

struct Credentials {
  std::string token;
  std::string certificate;
  std::string key;
  Instant expires = kDistantFuture;
  bool operator==(const Credentials&) const = default;
};

// Runs `config.exec`, without a shell. What it prints is never quoted in an error.
Result<Credentials> run_plugin(const Config& config);

}  // namespace gputally::kube
