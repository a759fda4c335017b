#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace gputally::packing {

// A card's compute slices, scaled so that both sevenths and an A30's quarters are whole.
inline constexpr int kCardSlices = 28;

// What a pod takes of one card, or what several take together.
//
// MIG instances have legal starts exactly when their memory slots and their compute slices each
// fit the card. So the search only adds these up, and mig_starts() chooses the starts afterwards.
struct Part {
  std::int64_t size = 0;  // Out of the card's capacity.
  int slices = 0;         // Only a MIG instance has any.
  int media = 0;          // A card has one set of media engines, which a "+me" profile takes.

  [[nodiscard]] bool is_mig() const { return slices > 0; }
  // A card in MIG mode runs nothing but instances.
  [[nodiscard]] bool has_room_for(const Part& other, std::int64_t capacity) const {
    return size + other.size <= capacity && slices + other.slices <= kCardSlices &&
           media + other.media <= 1 && (size == 0 || is_mig() == other.is_mig());
  }
  Part operator+(const Part& other) const {
    return {size + other.size, slices + other.slices, media + other.media};
  }
  Part operator-(const Part& other) const {
    return {size - other.size, slices - other.slices, media - other.media};
  }
  auto operator<=>(const Part&) const = default;
};

// Distinct parts, largest first and either all MIG or none, to go on cards of one capacity.
struct Stock {
  std::int64_t capacity = 0;
  std::vector<Part> parts;
};

using Counts = std::vector<std::int64_t>;  // One for each part of a Stock.
// What one card holds: a place in the Stock for each pod, in ascending order.
using Pattern = std::vector<std::size_t>;

// Sizes are exact and take up to 60 bits, so their totals need more.
using Wide = __int128;

inline std::int64_t divided_up(Wide total, Wide each) {
  return static_cast<std::int64_t>((total + each - 1) / each);
}

}  // namespace gputally::packing
