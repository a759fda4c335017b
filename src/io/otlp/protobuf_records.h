#pragma once

#include <cstdint>
#include <string_view>

#include "io/otlp/batch.h"

namespace gputally::otlp {

// Adds a Resource, an InstrumentationScope, or for Kind::span a Span or a LogRecord, whichever the
// message is. False if it is damaged.
[[nodiscard]] bool add_message(Entry::Kind kind, std::string_view message, std::uint32_t number,
                               const Vocabulary& vocabulary, Batch& batch);

}  // namespace gputally::otlp
