#pragma once

#include <cstdint>
#include <string_view>

#include "account/records/usage.h"

namespace gputally::records {

// Which signals are given by the minute. Most of the time to find waste goes into minutes.
enum class Minutes : std::uint8_t { all, without_profile };

inline Minutes minutes_of(const UsageRequest& request) {
  return request.profile_from_busy ? Minutes::without_profile : Minutes::all;
}

inline bool includes(Minutes minutes, std::string_view name) {
  if (minutes == Minutes::all) return true;
  return name != name_of(Signal::sm) && name != name_of(Signal::tensor) &&
         name != name_of(Signal::bandwidth) && name != kShareMinutes;
}

}  // namespace gputally::records
