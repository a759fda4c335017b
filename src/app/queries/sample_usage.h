#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/queries/usage_source.h"
#include "base/core/calendar.h"
#include "base/core/mask.h"
#include "io/prometheus/server.h"

// Usage worked out from samples.
namespace gputally::queries {

struct SampleOptions {
  std::string cluster;                     // Of the series that have no cluster label.
  std::shared_ptr<const Mask> agent_mask;  // Joins the series of an agent that masks names.
};

struct FileOptions {
  std::vector<prometheus::Matcher> matchers;
  // For nvidia-smi's logs: the fields of one without a header, and the zone of their times.
  std::vector<std::string> columns;
  Calendar calendar;
};

// Files without any GPU metric open, and hold nothing.
Result<std::unique_ptr<UsageSource>> open_files(const std::vector<std::string>& paths,
                                                FileOptions files, SampleOptions samples,
                                                Instant now);

Result<std::unique_ptr<UsageSource>> open_server(prometheus::ServerOptions options,
                                                 SampleOptions samples, Instant now);

std::unique_ptr<UsageSource> open_simulation(std::unique_ptr<prometheus::Source> fleet,
                                             Interval window);

}  // namespace gputally::queries
