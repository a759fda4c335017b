#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "account/traces/input.h"
#include "base/core/calendar.h"
#include "base/core/error.h"

// Traces from files and from memory, gzipped or not.
namespace gputally::trace_input {

// "-" is standard input. Results are read last, and a later file corrects an earlier one.
Result<void> record_files(const std::vector<std::string>& files,
                          const std::vector<std::string>& outcome_files, const Calendar& calendar,
                          traces::Recording& recording);

// The body of a request. False if it unpacks to more than `most_bytes`.
Result<bool> record_bytes(std::string_view bytes, std::size_t most_bytes,
                          traces::Expecting expecting, const Calendar& calendar,
                          traces::Recording& recording);

// Whether a file holds traces, calls or results. A pipe is not looked into, which would empty it.
bool holds_traces(const std::string& path);

}  // namespace gputally::trace_input
