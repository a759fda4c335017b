#include "optimise/waste/waste.h"

namespace gputally::waste {

std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"idle",     "low-traffic",    "oversized",
                                         "stalled",  "duplicate-base", "hollow",
                                         "trespass", "unowned",        "free"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string_view name_of(Level level) {
  constexpr std::string_view kNames[] = {"low", "medium", "high"};
  return kNames[static_cast<std::size_t>(level)];
}

std::string_view name_of(Role role) {
  constexpr std::string_view kNames[] = {"inference", "training", "notebook"};
  return kNames[static_cast<std::size_t>(role)];
}

}  // namespace gputally::waste
