#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gputally::demo {

// Randomness without state: the same seed and keys give the same number on every machine.
class Seed {
 public:
  Seed() = default;
  explicit Seed(std::string_view name);

  // An unrelated seed for each key, by the mixing function of SplitMix64.
  [[nodiscard]] constexpr Seed with(std::int64_t key) const {
    std::uint64_t bits = bits_ + (static_cast<std::uint64_t>(key) + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return Seed(bits ^ (bits >> 31));
  }

  [[nodiscard]] constexpr double between(double low, double high) const {
    return low + (high - low) * (static_cast<double>(top_bits()) * 0x1p-53);
  }
  [[nodiscard]] constexpr bool chance(double odds) const { return between(0, 1) < odds; }
  [[nodiscard]] constexpr std::size_t below(std::size_t count) const { return bits_ % count; }

  [[nodiscard]] std::string uuid() const;
  // Like the ends of the names that Kubernetes generates.
  [[nodiscard]] std::string suffix(int length) const;

 private:
  explicit constexpr Seed(std::uint64_t bits) : bits_(bits) {}
  [[nodiscard]] constexpr std::int64_t top_bits() const {
    return static_cast<std::int64_t>(bits_ >> 11);
  }

  std::uint64_t bits_ = 0;
};

inline Seed::Seed(std::string_view name) {
  for (const char letter : name) {
    *this = with(static_cast<unsigned char>(letter));
  }
}

inline std::string Seed::uuid() const {
  std::string text = "xxxxxxxx-xxxx-4xxx-9xxx-xxxxxxxxxxxx";
  std::int64_t place = 0;
  for (char& digit : text) {
    if (digit == 'x') digit = "0123456789abcdef"[with(place++).below(16)];
  }
  return text;
}

inline std::string Seed::suffix(int length) const {
  constexpr std::string_view kLetters = "bcdfghjklmnpqrstvwxz2456789";
  std::string text;
  for (int place = 0; place < length; ++place) {
    text += kLetters[with(place).below(kLetters.size())];
  }
  return text;
}

}  // namespace gputally::demo
