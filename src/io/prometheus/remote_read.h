#pragma once

#include <optional>
#include <vector>

#include "base/core/error.h"
#include "io/prometheus/endpoint.h"

namespace gputally::prometheus {

struct RemoteReply {
  std::vector<SeriesRef> series;
  // Set where the server offers no remote read that we can use, so that its JSON API may do.
  std::optional<Error> unusable;
};

// Fetches compressed chunks through streamed remote read, all the queries in one request.
Result<RemoteReply> remote_read(const Endpoint& endpoint, const std::vector<Query>& queries,
                                Interval range);

}  // namespace gputally::prometheus
