#pragma once

#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally {

// "70GB", "70 GiB", "64Gi" or "500M", in any letter case. An "i" makes the unit a power of 1024.
// A bare number is refused, since it could be in any of them.
Result<double> parse_bytes(std::string_view text);

// In powers of 1000, as in "70 GB" and "1.5 TB".
std::string format_bytes(double bytes);

}  // namespace gputally
