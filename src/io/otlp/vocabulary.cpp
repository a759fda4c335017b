#include "io/otlp/vocabulary.h"

#include <array>

namespace gputally::otlp {
namespace {

// A column's letters and digits, behind a byte that no attribute's name starts with.
class ColumnName {
 public:
  explicit ColumnName(std::string_view name) {
    for (const char letter : name.substr(0, letters_.size() - 1)) {
      const char lower = static_cast<char>(letter | ' ');
      if (lower >= 'a' && lower <= 'z') letters_[size_++] = lower;
      if (letter >= '0' && letter <= '9') letters_[size_++] = letter;
    }
  }
  [[nodiscard]] std::string_view text() const { return {letters_.data(), size_}; }

 private:
  std::array<char, 80> letters_{'\1'};
  std::size_t size_ = 1;
};

}  // namespace

void Vocabulary::add(std::string_view name, Key key) {
  std::size_t slot = slot_of(name);
  while (slots_[slot] != 0) {
    slot = (slot + 1) % kSlots;
  }
  words_.push_back({std::string(name), key});
  slots_[slot] = static_cast<std::uint16_t>(words_.size());
}

void Vocabulary::add_column(std::string_view name, Key key) {
  add(ColumnName(name).text(), key);
}

Key Vocabulary::find_column(std::string_view name) const {
  const Key key = find(name);
  return key != kUnwanted ? key : find(ColumnName(name).text());
}

}  // namespace gputally::otlp
