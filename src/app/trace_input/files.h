#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "account/traces/recording.h"
#include "base/core/calendar.h"
#include "base/core/error.h"

// Traces from files and from memory, gzipped or not.
namespace gputally::trace_input {

// "-" is standard input. Results are read last, and a later file corrects an earlier one.
Result<void> record_files(const std::vector<std::string>& files,
                          const std::vector<std::string>& outcome_files, const Calendar& calendar,
                          traces::Recording& recording);

// As the body of an export request. It may unpack to 64 MiB at most.
Result<void> record_bytes(std::string_view bytes, const std::string& place,
                          traces::Recording& recording);

// Whether a file holds traces, calls or results. A pipe is not looked into, which would empty it.
bool holds_traces(const std::string& path);

}  // namespace gputally::trace_input
