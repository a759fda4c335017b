#include <fmt/core.h>

#include <algorithm>
#include <protozero/varint.hpp>

#include "io/otlp/protobuf_records.h"
#include "io/otlp/read.h"

// One request may be larger than memory should hold, so only its records are ever held whole.
namespace gputally::otlp {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{512} << 10U;
constexpr std::uint64_t kEndOfInput = UINT64_MAX;

// The messages around a record, the same for traces and logs.
enum class Level : std::uint8_t { request, resource, scope };

class ProtobufStream {
 public:
  ProtobufStream(const ByteSource& bytes, const std::string& place, const Vocabulary& vocabulary,
                 const BatchSink& sink)
      : bytes_(bytes), place_(place), vocabulary_(vocabulary), sink_(sink) {}

  Result<void> read(Encoding encoding) {
    if (encoding != Encoding::framed_protobuf) TRY(read_message(Level::request, kEndOfInput));
    while (!TRY(ahead(1)).empty()) {
      const std::uint64_t size = id_of_bytes(TRY(take(4))).low;
      TRY(read_message(Level::request, offset_ + size));
    }
    return sink_(batch_);
  }

 private:
  Result<void> read_message(Level level, std::uint64_t end) {
    while (end == kEndOfInput ? !TRY(ahead(1)).empty() : offset_ < end) {
      const std::uint64_t tag = TRY(varint());
      const std::uint64_t size = TRY(size_of_value(tag));
      if (offset_ > end || size >= kEndOfInput - offset_ || offset_ + size > end) return damaged();
      TRY(read_field(level, tag, size));
    }
    if (level == Level::resource) {
      Entry entry{.kind = Entry::Kind::group_end};
      batch_.add(entry);
    }
    return {};
  }

  Result<void> read_field(Level level, std::uint64_t tag, std::uint64_t size) {
    constexpr std::uint64_t kFirst = 1 << 3 | 2;
    constexpr std::uint64_t kSecond = 2 << 3 | 2;
    constexpr std::uint64_t kOldScopes = 1000 << 3 | 2;
    if (level == Level::request && tag == kFirst) {
      return read_message(Level::resource, offset_ + size);
    }
    if (level == Level::resource && (tag == kSecond || tag == kOldScopes)) {
      return read_message(Level::scope, offset_ + size);
    }
    const std::string_view message = TRY(take(size));
    if (level == Level::request || (tag != kFirst && tag != kSecond)) return {};
    Entry::Kind kind = level == Level::resource ? Entry::Kind::resource : Entry::Kind::scope;
    if (tag == kSecond) kind = Entry::Kind::span;
    if (!add_message(kind, message, records_, vocabulary_, batch_)) return damaged();
    if (tag == kSecond) ++records_;
    return {};
  }

  // What is left of it: a varint is read at once.
  Result<std::uint64_t> size_of_value(std::uint64_t tag) {
    if (tag < 8) return damaged();
    switch (tag % 8) {
      case 0:
        TRY(varint());
        return 0;
      case 1:
        return 8;
      case 2:
        return varint();
      case 5:
        return 4;
      default:
        return damaged();
    }
  }

  Result<std::uint64_t> varint() try {
    const std::string_view bytes = TRY(ahead(protozero::max_varint_length));
    const char* at = bytes.data();
    const std::uint64_t value = protozero::decode_varint(&at, bytes.data() + bytes.size());
    TRY(take(at - bytes.data()));
    return value;
  } catch (const protozero::end_of_buffer_exception&) {
    return truncated();
  } catch (const protozero::exception&) {
    return damaged();
  }

  Result<std::string_view> take(std::uint64_t size) {
    if (size > kMaxRecordBytes) {
      return refuse("one record is over 64 MiB long", "Check that this is an export of traces.");
    }
    const std::string_view bytes = TRY(ahead(size));
    if (bytes.size() < size) return truncated();
    unread_.remove_prefix(size);
    offset_ += size;
    return bytes;
  }

  // The next bytes, which are fewer only at the end.
  Result<std::string_view> ahead(std::size_t size) {
    if (unread_.size() < size && !ended_) TRY(refill(size));
    return unread_.substr(0, size);
  }

  Result<void> refill(std::size_t least) {
    TRY(sink_(batch_));
    batch_.clear();
    const std::string rest(unread_);
    buffer_.resize(std::max(least, kBlockBytes));
    std::size_t size = rest.copy(buffer_.data(), rest.size());
    while (size < least && !ended_) {
      const Result<std::size_t> count = bytes_(std::span(buffer_).subspan(size));
      if (!count) return refuse(count.error().message, count.error().hint);
      ended_ = *count == 0;
      size += *count;
    }
    unread_ = {buffer_.data(), size};
    return {};
  }

  [[nodiscard]] std::unexpected<Error> refuse(std::string_view cause, std::string hint) const {
    return bad_input(fmt::format("{}: byte {}: {}", place_, offset_, cause), std::move(hint));
  }
  [[nodiscard]] std::unexpected<Error> truncated() const {
    return refuse("the protobuf is truncated: it ends too soon",
                  "Save or copy the file again, or wait until its writer has finished.");
  }
  [[nodiscard]] std::unexpected<Error> damaged() const {
    return refuse("this is not OTLP's protobuf for traces or logs, or it is damaged",
                  "Export it again, with no metrics, and with no compression but gzip.");
  }

  const ByteSource& bytes_;
  const std::string& place_;
  const Vocabulary& vocabulary_;
  const BatchSink& sink_;
  Batch batch_;
  std::string buffer_;
  std::string_view unread_;
  std::uint64_t offset_ = 0;
  std::uint32_t records_ = 0;
  bool ended_ = false;
};

}  // namespace

Result<void> read_protobuf(const ByteSource& bytes, Encoding encoding, const std::string& place,
                           const Vocabulary& vocabulary, const BatchSink& sink) {
  return ProtobufStream(bytes, place, vocabulary, sink).read(encoding);
}

}  // namespace gputally::otlp
