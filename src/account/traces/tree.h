#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "account/traces/recording.h"
#include "base/core/error.h"

namespace gputally::traces {

// One trace's spans, each once and with its parent. It is reused, so that a trace costs no
// allocation.
class Tree {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Node {
    const Span* span = nullptr;
    std::uint32_t parent = kNone;
    std::uint32_t depth = kNone;
  };

  explicit Tree(const Recording& recording) : recording_(recording) {}

  // `spans` are indexes into the recording's. A cycle of parents is refused.
  Result<void> build(std::span<const std::uint32_t> spans, Counts& counts, Notices& notices);

  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  // Indexes into nodes(), each parent's before its children's.
  [[nodiscard]] std::span<const std::uint32_t> downwards() const { return downwards_; }

  // Fills in the trace's interval, origin, workflow, team and failure.
  void describe(Trace& trace) const;

 private:
  void link(Counts& counts, Notices& notices);
  Result<void> order();
  template <class Wanted>
  const Span* outermost(Wanted wanted) const;
  [[nodiscard]] Name workflow(const Span* root, const Span& first) const;

  const Recording& recording_;
  std::vector<Node> nodes_;  // By id.
  std::vector<std::uint32_t> downwards_;
};

}  // namespace gputally::traces
