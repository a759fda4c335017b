#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <string_view>

namespace gputally::otlp {

// Thrown by JsonCursor, and caught within this folder.
struct JsonFault {
  const char* at = nullptr;
  const char* cause = nullptr;
};

// A string's contents, or the spelling of any other scalar. Empty for null.
struct JsonText {
  std::string_view raw;
  bool escaped = false;

  // What has to be decoded is kept in `texts`.
  std::string_view decoded(std::deque<std::string>& texts) const {
    return escaped ? unescape(raw, texts) : raw;
  }
  static std::string_view unescape(std::string_view raw, std::deque<std::string>& texts);
};

// Reads JSON forwards from any point of a document, and stops wherever the text does. simdjson
// needs a whole document in memory, and an export may be one document of many gigabytes.
class JsonCursor {
 public:
  // That many zero bytes must follow the text. They end every loop, so none checks its bounds.
  static constexpr std::size_t kPadding = 64;
  static constexpr int kMaxDepth = 200;

  explicit JsonCursor(const char* text) : at_(text) {}

  [[nodiscard]] const char* position() const { return at_; }
  [[nodiscard]] std::uint32_t line_ends() const { return line_ends_; }
  // Goes on from where `ahead` is, which started at this cursor's position.
  void catch_up(const JsonCursor& ahead) {
    at_ = ahead.at_;
    line_ends_ += ahead.line_ends_;
  }
  [[noreturn]] void fail(const char* cause) const { throw JsonFault{at_, cause}; }

  // The next byte that is not white space.
  char peek() {
    if (static_cast<unsigned char>(*at_) > ' ') [[likely]] {
      return *at_;
    }
    for (; *at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t'; ++at_) {
      line_ends_ += *at_ == '\n' ? 1 : 0;
    }
    return *at_;
  }
  bool take(char mark) {
    if (peek() != mark) return false;
    ++at_;
    return true;
  }
  // Exactly these bytes, with no space before them.
  template <std::size_t kSize>
  bool take_exactly(const char (&text)[kSize]) {
    static_assert(kSize <= kPadding / 2);
    if (std::memcmp(at_, text, kSize - 1) != 0) return false;
    at_ += kSize - 1;
    return true;
  }
  void expect(char mark, const char* otherwise) {
    if (!take(mark)) fail(otherwise);
  }

  [[gnu::always_inline]] JsonText string() {
    expect('"', "a string in double quotes should start here");
    const char* const start = at_;
    at_ = plain_end(at_);
    const bool escaped = *at_ != '"';
    if (escaped) [[unlikely]] {
      at_ = escaped_end(at_);
    }
    return {{start, at_++}, escaped};
  }
  [[gnu::always_inline]] JsonText scalar() {
    if (peek() == '"') return string();
    const std::string_view word = bare_word(at_);
    at_ = word.end();
    return {word == "null" ? std::string_view() : word};
  }
  // A member's name, and the colon after it.
  [[gnu::always_inline]] std::string_view key() {
    const std::string_view name = string().raw;
    expect(':', "a colon should follow the name");
    return name;
  }
  // A member that is likely to come next, with the comma before it. It is not scanned for, which is
  // several times faster.
  template <std::size_t kSize>
  bool take_member(const char (&name_and_colon)[kSize]) {
    if (*at_ != ',') return false;
    const char* const comma = at_;
    at_ += at_[1] == ' ' ? 2 : 1;
    if (take_exactly(name_and_colon)) return true;
    at_ = comma;
    return false;
  }
  void skip(int depth = 0);

  // Each calls `read`, which must consume one value. null stands for an empty object or list.
  template <class Read>
  void members(Read read) {
    if (!open('{', "an object should start here") || take('}')) return;
    do {
      read(key());
    } while (take(','));
    expect('}', "a comma or } should come here");
  }
  template <class Read>
  void elements(Read read) {
    if (!open('[', "a list should start here") || take(']')) return;
    do {
      read();
    } while (take(','));
    expect(']', "a comma or ] should come here");
  }

 private:
  // The first quote, backslash or control byte, found 16 bytes at a time on any processor.
  static const char* plain_end(const char* at) {
    static_assert(std::endian::native == std::endian::little);
    using Bytes = std::uint8_t __attribute__((vector_size(16)));
    using Halves = std::uint64_t __attribute__((vector_size(16)));
    for (;; at += sizeof(Bytes)) {
      Bytes bytes;
      std::memcpy(&bytes, at, sizeof bytes);
      const auto found = std::bit_cast<Halves>((bytes == '"') | (bytes == '\\') | (bytes < ' '));
      if (found[0] != 0) return at + std::countr_zero(found[0]) / 8;
      if (found[1] != 0) return at + 8 + std::countr_zero(found[1]) / 8;
    }
  }

  bool open(char mark, const char* otherwise) {
    if (take(mark)) return true;
    if (*at_ != 'n' || !scalar().raw.empty()) fail(otherwise);
    return false;
  }
  static const char* escaped_end(const char* at);
  static std::string_view bare_word(const char* start);

  const char* at_;
  std::uint32_t line_ends_ = 0;
};

}  // namespace gputally::otlp
