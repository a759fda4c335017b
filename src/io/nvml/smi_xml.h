#pragma once

#include <string>
#include <string_view>

#include "base/core/error.h"
#include "io/nvml/reading.h"

namespace gputally::nvml {

// The output of `nvidia-smi -q -x`. Its process names, which hold command lines, are never read.
Result<Reading> parse_smi_xml(std::string_view text, const std::string& name);
// From standard input where `path` is "-".
Result<Reading> read_smi_xml(const std::string& path);

}  // namespace gputally::nvml
