#pragma once

#include <memory>
#include <string>

#include "app/queries/usage_source.h"

namespace gputally::queries {

// The usage that a ledger holds: of `cluster`, or of every cluster if that is empty.
Result<std::unique_ptr<UsageSource>> open_ledger(const std::string& path, std::string cluster,
                                                 Instant now);

}  // namespace gputally::queries
