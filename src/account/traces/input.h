#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "account/traces/recording.h"
#include "base/core/calendar.h"
#include "base/core/error.h"
#include "io/otlp/read.h"

namespace gputally::traces {

enum class Expecting : std::uint8_t { anything, results };

struct Input {
  std::string place;
  std::string_view head;  // The first of the bytes, which tell their format.
  otlp::ByteSource bytes;
  Expecting expecting = Expecting::anything;
};

// Adds traces, logs, calls or results in any format. After an error the recording holds a part of
// them, and is best dropped.
Result<void> record(const Input& input, const Calendar& calendar, Recording& recording);

// Whether an input that starts so is one for `record`, and not one of metrics.
bool is_recordable(std::string_view head);

}  // namespace gputally::traces
