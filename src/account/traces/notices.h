#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace gputally::traces {

enum class Notice : std::uint8_t {
  empty_input,
  no_outcome_column,
  total_row,
  no_time,
  unreadable_count,
  no_input,
  unexplained_total,
  no_usage,
  missing_parent,
  larger_parent,
  no_verdict,
  renamed_outcome,
  no_such_trace,
};

// One warning of each kind, so that a million spans with one fault make one line.
class Notices {
 public:
  // `describe` gives the place and the cause, and is called only for the first of a kind.
  template <class Describe>
  void add(Notice notice, Describe describe) {
    Tally& tally = tallies_[static_cast<std::size_t>(notice)];
    if (tally.count++ == 0) tally.first = describe();
  }

  void add(const Notices& later) {
    for (std::size_t kind = 0; kind < tallies_.size(); ++kind) {
      if (tallies_[kind].count == 0) tallies_[kind].first = later.tallies_[kind].first;
      tallies_[kind].count += later.tallies_[kind].count;
    }
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> lines;
    for (const Tally& tally : tallies_) {
      if (tally.count == 0) continue;
      lines.push_back(tally.first);
      if (tally.count > 1)
        lines.back() += " (" + std::to_string(tally.count - 1) + " more like it)";
    }
    return lines;
  }

 private:
  struct Tally {
    std::int64_t count = 0;
    std::string first;
  };
  std::array<Tally, static_cast<std::size_t>(Notice::no_such_trace) + 1> tallies_;
};

}  // namespace gputally::traces
