#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "app/server/options.h"
#include "app/server/query.h"
#include "base/core/deadline.h"

namespace gputally::server {

// When each cluster's data ends.
using DataEnds = std::map<std::string, Instant>;
Result<DataEnds> data_ends(const std::string& ledger);
std::optional<Instant> latest(const DataEnds& ends);

// A result in the format that was asked for.
struct Document {
  std::string text;
  std::string format;  // As --format spells it, or "metrics".
};

// One request to read, with all that its answer depends on.
struct Asking {
  const Options& options;
  std::string config_text;
  Viewer viewer;
  Query query;
  Instant now;  // On a page, the end of the data if that is earlier.
  std::string default_format;
  Deadline deadline;

  // Sets a command's flags from the query, so that both take the same values and refuse the same.
  // `pricing` starts as the server's own.
  Result<void> read_flags(cli::PricingFlags& pricing, cli::OutputFlags& output,
                          const std::function<void(cli::Command&)>& declare) const;

  [[nodiscard]] Result<cli::Configured> configured(const cli::PricingFlags& pricing) const;
  // The ledger, with only what the viewer may see.
  [[nodiscard]] Result<cli::Usage> open(const cli::PricingFlags& pricing) const;
  // For what needs everyone's usage to be worked out, and is narrowed afterwards.
  [[nodiscard]] Result<cli::Usage> open_whole(const cli::PricingFlags& pricing) const;
  // They end a read that takes too long.
  [[nodiscard]] queries::Listeners listeners() const;
};

}  // namespace gputally::server
