#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "account/audit/inventory.h"
#include "account/audit/toolkit.h"

namespace gputally::audit {

enum class Cause : std::uint8_t { variable, privileged, device, runtime, unexplained };
std::string_view name_of(Cause cause);

// A way from a pod to cards that the scheduler did not give it.
struct Route {
  std::string container;  // Empty where it is the whole pod's.
  Cause cause = Cause::unexplained;
  bool certain = true;  // False if it depends on something that the audit cannot read.
  std::string detail;
  std::string fix;
  std::string closed_by;  // The toolkit's setting that shuts it, if one does.
  bool operator==(const Route&) const = default;
};

// Without `toolkit`, no route is taken to be closed.
std::vector<Route> routes_of(const Pod& pod, const std::optional<Toolkit>& toolkit);

// For a pod that uses a card though it has no route. `pod` is null if it was not among those read.
Route unexplained_route(const Pod* pod);

}  // namespace gputally::audit
