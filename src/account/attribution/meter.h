#pragma once

#include "account/attribution/tenure.h"
#include "account/records/usage.h"

namespace gputally::attribution {

// Adds up a tenure's time and activity over `interval`, throughout which it must have a share.
records::Record meter(const Tenure& tenure, Interval interval, records::Detail detail);

}  // namespace gputally::attribution
