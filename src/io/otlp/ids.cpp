#include "io/otlp/ids.h"

#include <array>
#include <bit>
#include <cstring>
#include <optional>

namespace gputally::otlp {
namespace {

constexpr std::string_view kHex = "0123456789abcdef";
constexpr std::uint8_t kNoDigit = 0x80;
using Digits = std::array<std::uint8_t, 256>;

constexpr Digits digits_of(std::string_view alphabet, std::string_view other_alphabet) {
  Digits digits{};
  digits.fill(kNoDigit);
  for (std::size_t value = 0; value < alphabet.size(); ++value) {
    digits[static_cast<unsigned char>(alphabet[value])] = value;
    digits[static_cast<unsigned char>(other_alphabet[value])] = value;
  }
  return digits;
}

constexpr Digits kBase64Digits =
    digits_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
              "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

// Of eight digits' values, the first in the lowest byte.
std::uint64_t packed(std::uint64_t digits) {
  digits = (digits << 4U | digits >> 8U) & 0x00FF00FF00FF00FFU;
  digits = (digits << 8U | digits >> 16U) & 0x0000FFFF0000FFFFU;
  return (digits << 16U | digits >> 32U) & 0xFFFFFFFFU;
}

// Up to 16 digits, all at once: every span has four such words.
[[gnu::always_inline]] inline std::optional<std::uint64_t> hex_word(std::string_view text) {
  using Bytes = std::uint8_t __attribute__((vector_size(16)));
  using Halves = std::uint64_t __attribute__((vector_size(16)));
  if (text.empty()) return 0;
  Bytes bytes = Bytes{} + '0';
  if (text.size() == sizeof bytes) {
    std::memcpy(&bytes, text.data(), sizeof bytes);
  } else {
    text.copy(reinterpret_cast<char*>(&bytes) + sizeof bytes - text.size(), text.size());
  }
  const Bytes digits = bytes - '0';
  const Bytes letters = (bytes | ' ') - 'a';
  const auto wrong = std::bit_cast<Halves>((digits > 9) & (letters > 5));
  if ((wrong[0] | wrong[1]) != 0) return std::nullopt;
  const auto values = std::bit_cast<Halves>(digits > 9 ? letters + 10 : digits);
  return packed(values[0]) << 32U | packed(values[1]);
}

std::optional<Id> from_hex(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  if (text.size() > 32) return std::nullopt;
  const std::size_t high_digits = text.size() > 16 ? text.size() - 16 : 0;
  const std::optional<std::uint64_t> high = hex_word(text.substr(0, high_digits));
  const std::optional<std::uint64_t> low = hex_word(text.substr(high_digits));
  if (!high || !low) return std::nullopt;
  return Id{*high, *low};
}

std::optional<Id> from_base64(std::string_view text) {
  const bool is_trace = text.size() == 24 && text.ends_with("==");
  const bool is_span = text.size() == 12 && text.ends_with('=');
  if (!is_trace && !is_span) return std::nullopt;
  text.remove_suffix(is_trace ? 2 : 1);
  // The last digit is padded with zero bits.
  const unsigned padding = is_trace ? 4 : 2;
  unsigned __int128 bits = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const unsigned digit = kBase64Digits[static_cast<unsigned char>(text[at])];
    if (digit == kNoDigit) return std::nullopt;
    const unsigned dropped = at + 1 == text.size() ? padding : 0;
    bits = bits << (6 - dropped) | digit >> dropped;
  }
  return Id{static_cast<std::uint64_t>(bits >> 64U), static_cast<std::uint64_t>(bits)};
}

void write_hex(std::uint64_t word, char* digits) {
  for (int at = 15; at >= 0; --at, word >>= 4U) {
    digits[at] = kHex[word % 16];
  }
}

std::uint64_t mix(std::uint64_t word) {
  const auto product = static_cast<unsigned __int128>(word) * 0x9E3779B97F4A7C15U;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

}  // namespace

Id parse_id(std::string_view text) {
  if (const std::optional<Id> id = from_hex(text)) return *id;
  if (const std::optional<Id> id = from_base64(text)) return *id;
  return {stable_hash(text, 1), stable_hash(text, 2)};
}

Id id_of_bytes(std::string_view bytes) {
  Id id;
  for (const unsigned char byte : bytes) {
    id = {id.high << 8U | id.low >> 56U, id.low << 8U | byte};
  }
  return id;
}

std::string to_hex(Id trace) {
  std::string text(32, '0');
  write_hex(trace.high, text.data());
  write_hex(trace.low, text.data() + 16);
  return text;
}

std::string to_hex(std::uint64_t span) {
  std::string text(16, '0');
  write_hex(span, text.data());
  return text;
}

std::uint64_t stable_hash(std::string_view text, std::uint64_t seed) {
  std::uint64_t hash = mix(mix(seed + 1) + text.size());
  std::uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    hash = mix(hash ^ word);
  }
  word = 0;
  for (const unsigned char byte : text) {
    word = word << 8U | byte;
  }
  return mix(mix(hash ^ word));
}

}  // namespace gputally::otlp
