#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "account/records/line.h"

namespace gputally::billing {

// The distinct cards of a window, seen or inferred.
class Fleet {
 public:
  void see(const records::Line& line);

  // The card's own model or, for an inferred card without one, that of a card seen on its node.
  [[nodiscard]] std::string_view model_of(const records::Line& line) const;
  // Changes whenever model_of() may answer differently, and its earlier answers end.
  [[nodiscard]] std::uint32_t revision() const { return revision_; }

  [[nodiscard]] std::int64_t gpus() const;

 private:
  struct Node {
    std::unordered_set<std::string> uuids;
    int highest_ordinal = 0;
    std::string model;
  };
  struct Cluster {
    std::unordered_set<std::string> uuids;
    std::unordered_map<std::string, Node> nodes;
  };

  std::map<std::string, Cluster> clusters_;
  std::uint32_t revision_ = 1;
};

inline bool borrows_model(const records::Card& card) {
  return card.uuid.empty() && card.model.empty();
}

}  // namespace gputally::billing
