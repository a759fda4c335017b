#pragma once

#include "base/core/deadline.h"

namespace gputally::packing {

// The name under which it was first released.
using gputally::Deadline;

}  // namespace gputally::packing
