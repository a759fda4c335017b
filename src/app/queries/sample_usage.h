#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/queries/usage_source.h"
#include "io/prometheus/server.h"

// Usage worked out from samples. `cluster` names the series that have no cluster label.
namespace gputally::queries {

// Files without any GPU metric open, and hold nothing.
Result<std::unique_ptr<UsageSource>> open_files(const std::vector<std::string>& paths,
                                                std::vector<prometheus::Matcher> matchers,
                                                std::string cluster, Instant now);

Result<std::unique_ptr<UsageSource>> open_server(prometheus::ServerOptions options,
                                                 std::string cluster, Instant now);

std::unique_ptr<UsageSource> open_simulation(std::unique_ptr<prometheus::Source> fleet,
                                             Interval window);

}  // namespace gputally::queries
