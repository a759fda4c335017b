#include "app/demo/fleet.h"

namespace gputally::demo {

std::string_view config_text() {
  return R"(# Prices and teams for the simulated fleet. The prices are made up.
currency: USD
)";
}

}  // namespace gputally::demo
