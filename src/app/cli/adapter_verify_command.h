#pragma once

#include <string>

#include "app/cli/usage_flags.h"
#include "optimise/adapters/extract.h"

namespace gputally::cli {

void add_adapter_verify(Command adapter);

// A line on a terminal, and in a log one every ten seconds.
adapters::Progress progress_of(std::string verb);

}  // namespace gputally::cli
