#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "io/http/client.h"
#include "optimise/adapters/behaviour.h"

namespace gputally::adapters {

struct Prompt {
  std::string text;    // What the user says,
  std::string fields;  // and any other members of the request, such as messages, as a JSON object.
};

struct Endpoint {
  std::string url;
  std::string model;  // Empty leaves it to be found.
};

struct BehaviourRequest {
  Endpoint tuned;
  Endpoint adapter;
  Endpoint base;  // Without a URL, the adapter's server is asked for its base.
  http::ClientOptions client;
  std::vector<Prompt> prompts;
  std::size_t tokens = 32;
  Thresholds thresholds;
  std::function<void(double share, const std::string& source)> progress;
};

// Sends each prompt to the fine-tune, the adapter and the bare base, one request at a time.
Result<BehaviourCheck> check_behaviour(const BehaviourRequest& request);

}  // namespace gputally::adapters
