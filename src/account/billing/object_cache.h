#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

namespace gputally::billing {

// Remembers a value for each shared object, by its address. It holds the object, so that the
// address cannot pass to another. It is asked once for every record, which is why it lies in two
// flat arrays: std::unordered_map spent most of a large bill's time waiting for memory.
template <class Object, class Value>
class ObjectCache {
 public:
  using Place = std::uint32_t;

  // A new object gets a default value. Places last until the next sweep() or clear().
  Place find(const std::shared_ptr<const Object>& object) {
    Slot* slot = &slot_for(object.get());
    if (slot->object == nullptr) {
      if (2 * entries_.size() >= slots_.size()) {
        index();
        slot = &slot_for(object.get());
      }
      *slot = {object.get(), static_cast<Place>(entries_.size())};
      entries_.push_back({object, Value{}});
    }
    slot->used = true;
    return slot->place;
  }

  // The place that the next new object takes.
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  // References last until the next find().
  Value& operator[](Place place) { return entries_[place].value; }

  // Forgets what was not asked for since the last sweep.
  void sweep() {
    for (const Slot& slot : slots_) {
      if (slot.object != nullptr && !slot.used) entries_[slot.place].object.reset();
    }
    std::erase_if(entries_, [](const Entry& entry) { return !entry.object; });
    index();
    for (Slot& slot : slots_) {
      slot.used = false;
    }
  }

  void clear() {
    entries_.clear();
    index();
  }

 private:
  static constexpr std::size_t kFewestSlots = 64;

  struct Entry {
    std::shared_ptr<const Object> object;
    Value value;
  };
  struct Slot {
    const Object* object = nullptr;
    Place place = 0;
    bool used = false;
  };

  // The object's slot, or the empty one that it would take.
  Slot& slot_for(const Object* object) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = ((reinterpret_cast<std::uintptr_t>(object) * kGoldenRatio) >> 32U) & mask;
    while (slots_[at].object != nullptr && slots_[at].object != object) {
      at = (at + 1) & mask;
    }
    return slots_[at];
  }

  // Rebuilds the slots with room to grow. Every entry then counts as used.
  void index() {
    slots_.assign(std::bit_ceil(std::max(3 * entries_.size(), kFewestSlots)), Slot{});
    for (Place place = 0; place < entries_.size(); ++place) {
      const Object* object = entries_[place].object.get();
      slot_for(object) = {object, place, true};
    }
  }

  std::vector<Entry> entries_;
  std::vector<Slot> slots_{kFewestSlots};
};

}  // namespace gputally::billing
