#include "io/prometheus/xor_chunk.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace gputally::prometheus {
namespace {

using Word = std::uint64_t;
constexpr unsigned kWordBits = 64;

// Reads high bits first. Past the end it reads zeros, so that one check at the end is enough.
class BitReader {
 public:
  static constexpr unsigned kPeekBits = 56;

  explicit BitReader(std::string_view bytes) : bytes_(bytes) {}

  // The next bits, at the top of the word. At least `kPeekBits` of them are real.
  [[nodiscard]] Word peek() const {
    const std::size_t byte = position_ / 8;
    Word word = 0;
    if (byte + sizeof word <= bytes_.size()) [[likely]] {
      std::memcpy(&word, bytes_.data() + byte, sizeof word);
    } else if (byte < bytes_.size()) {
      word = last_bytes(bytes_.substr(byte));
    }
    return be64toh(word) << (position_ % 8);
  }

  void skip(std::size_t count) { position_ += count; }

  // From 1 to 64 bits.
  Word take(unsigned count) {
    if (count <= kPeekBits) return take_few(count);
    const Word high = take_few(count - 32);
    return high << 32U | take_few(32);
  }

  Word take_varint() {
    Word number = 0;
    for (unsigned shift = 0; shift < kWordBits; shift += 7) {
      const Word byte = take_few(8);
      number |= (byte & 0x7fU) << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  [[nodiscard]] bool overran() const { return position_ > bytes_.size() * 8; }

 private:
  static Word last_bytes(std::string_view bytes) {
    Word word = 0;
    std::memcpy(&word, bytes.data(), bytes.size());
    return word;
  }

  Word take_few(unsigned count) {
    const Word bits = peek() >> (kWordBits - count);
    position_ += count;
    return bits;
  }

  std::string_view bytes_;
  std::size_t position_ = 0;
};

// Times are unsigned so that damaged bytes wrap around, which is defined.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bits_(bytes) {}

  [[gnu::flatten]] bool decode(std::size_t count, Instant* times, double* values) {
    std::size_t index = 0;
    const auto emit = [&] {
      time_ += step_;
      times[index] = from_unix_ms(static_cast<std::int64_t>(time_));
      values[index++] = std::bit_cast<double>(value_);
    };

    const Word zigzag = bits_.take_varint();
    time_ = (zigzag >> 1U) ^ (0 - (zigzag & 1U));
    value_ = bits_.take(kWordBits);
    emit();
    if (count > 1) {
      step_ = bits_.take_varint();
      read_value();
      emit();
    }
    while (index < count) {
      const Word next = bits_.peek();
      // A sample that is on time and unchanged is two zero bits, and most samples are.
      const auto zeros = std::min<std::size_t>(std::countl_zero(next), BitReader::kPeekBits);
      if (zeros >= 2) {
        std::size_t run = std::min(zeros / 2, count - index);
        for (bits_.skip(2 * run); run > 0; --run) {
          emit();
        }
        continue;
      }
      // Most others are on time, and change within the same bits as the last: 010, then those bits.
      if (next >> 61U == 0b010 && 3 + length_ <= BitReader::kPeekBits) {
        value_ ^= next << 3U >> (kWordBits - length_) << trailing_;
        bits_.skip(3 + length_);
      } else {
        read_step();
        read_value();
      }
      emit();
    }
    return sound_ && !bits_.overran();
  }

 private:
  void read_step() {
    constexpr std::array<unsigned, 5> kWidths{0, 14, 17, 20, kWordBits};
    const int ones = std::min(std::countl_one(bits_.peek()), 4);
    bits_.skip(std::min(ones + 1, 4));
    if (ones == 0) return;
    const unsigned width = kWidths[ones];
    Word change = bits_.take(width);
    if (width < kWordBits && change > Word{1} << (width - 1)) change -= Word{1} << width;
    step_ += change;
  }

  void read_value() {
    const Word control = bits_.peek();
    const int ones = std::countl_one(control);
    if (ones == 0) return bits_.skip(1);
    bits_.skip(2);
    if (ones > 1) {
      // After the two control bits: 5 bits of leading zeros, and 6 of length, where 0 means 64.
      const auto leading = static_cast<unsigned>(control >> 57U) & 31U;
      length_ = ((static_cast<unsigned>(control >> 51U) - 1) & 63U) + 1;
      sound_ = sound_ && leading + length_ <= kWordBits;
      trailing_ = (kWordBits - leading - length_) % kWordBits;
      bits_.skip(11);
    }
    value_ ^= bits_.take(length_) << trailing_;
  }

  BitReader bits_;
  Word time_ = 0;
  Word step_ = 0;
  Word value_ = 0;
  unsigned length_ = kWordBits;
  unsigned trailing_ = 0;
  bool sound_ = true;
};

}  // namespace

bool decode_xor_chunk(std::string_view chunk, Samples& out) {
  constexpr std::size_t kCountBytes = 2;
  constexpr std::size_t kMostSamplesInByte = 4;
  if (chunk.size() < kCountBytes) return false;
  const std::size_t count = BitReader(chunk).take(8 * kCountBytes);
  if (count == 0) return true;
  if (count > chunk.size() * kMostSamplesInByte) return false;

  const std::size_t before = out.times.size();
  out.times.resize(before + count);
  out.values.resize(before + count);
  return Decoder(chunk.substr(kCountBytes)).decode(count, &out.times[before], &out.values[before]);
}

}  // namespace gputally::prometheus
