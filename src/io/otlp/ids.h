#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace gputally::otlp {

// A trace's id, or in `low` alone a span's. Zero is none.
struct Id {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  auto operator<=>(const Id&) const = default;
};

// Reads hex in either case, with or without "0x" and leading zeros, and base64. Any other text is
// hashed, so that tables may name traces as they like.
Id parse_id(std::string_view text);
Id id_of_bytes(std::string_view bytes);

std::string to_hex(Id trace);
std::string to_hex(std::uint64_t span);

// Ledgers keep these hashes, so the function must never change.
std::uint64_t stable_hash(std::string_view text, std::uint64_t seed = 0);

}  // namespace gputally::otlp
