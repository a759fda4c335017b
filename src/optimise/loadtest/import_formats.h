#pragma once

#include <optional>

#include "optimise/loadtest/documents.h"
#include "optimise/loadtest/stage.h"

// Other tools' results in our terms. Private to this folder.
namespace gputally::loadtest {

// Nothing, if it is in no known format. The stages' `source` is left to the caller, and so is the
// place of an error.
Result<std::optional<Run>> read_results(const Document& document, const Objectives& objectives);

}  // namespace gputally::loadtest
