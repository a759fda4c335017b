#pragma once

#include <memory>
#include <unordered_map>

namespace gputally::billing {

// Remembers a value for each shared object, by its address. It holds the object, so that the
// address cannot pass to another.
template <class Object, class Value>
class ObjectCache {
 public:
  // A default value for a new object. References last until the next sweep() or clear().
  Value& operator[](const std::shared_ptr<const Object>& object) {
    Entry& entry = entries_[object.get()];
    if (!entry.object) entry.object = object;
    entry.used = true;
    return entry.value;
  }

  // Forgets what was not asked for since the last sweep.
  void sweep() {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const bool used = entry->second.used;
      entry->second.used = false;
      entry = used ? std::next(entry) : entries_.erase(entry);
    }
  }

  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::shared_ptr<const Object> object;
    bool used = false;
    Value value{};
  };
  std::unordered_map<const Object*, Entry> entries_;
};

}  // namespace gputally::billing
