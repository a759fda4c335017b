#pragma once

#include <cstdint>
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

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

}  // namespace gputally::traces
