#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "io/otlp/batch.h"

// Streams traces and logs of any size. `place` names the input in errors.
namespace gputally::otlp {

// Of one span, log record or row, with its prompts.
inline constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 20U;

// Fills some of the buffer, and returns 0 at the end.
using ByteSource = std::function<Result<std::size_t>(std::span<char> buffer)>;
// Is given one batch at a time, in order, on any thread.
using BatchSink = std::function<Result<void>(const Batch& batch)>;

enum class Encoding : std::uint8_t { json, protobuf, framed_protobuf, other };

// From an input's first bytes.
Encoding encoding_of(std::string_view head);

// One document or many: OTLP, Tempo's and Jaeger's exports, or plain objects. Uses all cores.
Result<void> read_json(const ByteSource& bytes, const std::string& place,
                       const Vocabulary& vocabulary, const BatchSink& sink);

// Export requests end to end, or framed as the collector's file exporter writes them: each behind
// its length in four big-endian bytes.
Result<void> read_protobuf(const ByteSource& bytes, Encoding encoding, const std::string& place,
                           const Vocabulary& vocabulary, const BatchSink& sink);

}  // namespace gputally::otlp
