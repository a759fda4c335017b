#pragma once

#include <string>

#include "base/core/error.h"
#include "base/core/time.h"

namespace gputally::kubelet {

// Calls a unary gRPC method with an empty request, and returns the reply's message. Each call has
// a connection of its own, so a restarted server needs no handling.
Result<std::string> call(const std::string& socket, const std::string& method, Duration timeout);

}  // namespace gputally::kubelet
