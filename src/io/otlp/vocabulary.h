#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace gputally::otlp {

// The number that a reader's caller gives to an attribute's name.
using Key = std::uint16_t;
inline constexpr Key kUnwanted = UINT16_MAX;

// The attributes that a reader passes on. It drops all others, prompts and replies among them.
class Vocabulary {
 public:
  // The first key given to a name stands. There is room for a few thousand.
  void add(std::string_view name, Key key);
  // A name that only rows may use, of which only the letters and digits count, in any case.
  void add_column(std::string_view name, Key key);

  [[nodiscard]] Key find(std::string_view name) const {
    for (std::size_t slot = slot_of(name); slots_[slot] != 0; slot = (slot + 1) % kSlots) {
      const Word& word = words_[slots_[slot] - 1];
      if (word.name == name) return word.key;
    }
    return kUnwanted;
  }
  [[nodiscard]] Key find_column(std::string_view name) const;

 private:
  static constexpr unsigned kSlotBits = 13;
  static constexpr std::size_t kSlots = std::size_t{1} << kSlotBits;

  struct Word {
    std::string name;
    Key key = kUnwanted;
  };

  // Every attribute of every span is looked up, so only the ends of its name are hashed.
  static std::size_t slot_of(std::string_view name) {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    if (name.size() >= sizeof first) {
      std::memcpy(&first, name.data(), sizeof first);
      std::memcpy(&last, name.end() - sizeof last, sizeof last);
    } else if (!name.empty()) {
      first = name.front() * 256 + name.back();
    }
    return (first * 31 + last + name.size()) * 0x9E3779B97F4A7C15U >> (64 - kSlotBits);
  }

  std::vector<Word> words_;
  std::vector<std::uint16_t> slots_ = std::vector<std::uint16_t>(kSlots);  // From 1, into words_.
};

}  // namespace gputally::otlp
