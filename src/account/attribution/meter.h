#pragma once

#include "account/attribution/tenure.h"
#include "account/records/profile.h"

namespace gputally::attribution {

// Adds up a tenure's time and activity over `interval`, throughout which it must have a share.
records::Record meter(const Tenure& tenure, Interval interval, records::Detail detail,
                      records::Minutes minutes = records::Minutes::all);

// Adds a signal to a record's minutes, unless it is never known within the record.
void add_minutes(std::string_view name, const telemetry::Timeline<double>& signal,
                 records::Record& record);

}  // namespace gputally::attribution
