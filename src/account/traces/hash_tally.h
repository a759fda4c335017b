#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace gputally::traces {

// A number for each hash, in a table that is quick with millions. Boost's takes long to compile, so
// only recording.cpp includes it.
class HashTally {
 public:
  HashTally();
  ~HashTally();

  // 0 at first.
  std::uint32_t& operator[](std::uint64_t hash);
  [[nodiscard]] std::size_t size() const;
  void forget_if(const std::function<bool(std::uint32_t number)>& is_stale);

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

}  // namespace gputally::traces
