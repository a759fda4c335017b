#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "account/records/line.h"
#include "io/sql/database.h"

// Lines, and the cards, nodes, pods and labels that they are made of, are stored once each. Hours
// refer to them by number. Each table is asked for many at once, since it may be across a network.
namespace gputally::ledger {

using Id = std::int64_t;
using PodRef = std::shared_ptr<const records::Pod>;

// Numbers things, storing those that are new. It is good for one transaction.
class DictionaryWriter {
 public:
  explicit DictionaryWriter(sql::Database& database) : database_(database) {}

  Result<std::vector<Id>> ids_of(const std::vector<records::LineRef>& lines);
  Result<std::vector<Id>> ids_of(const std::vector<PodRef>& pods);  // 0 for none.
  Result<Id> id_of(const records::LineRef& line);
  Result<Id> id_of(const PodRef& pod);

 private:
  template <class T>
  Result<std::vector<Id>> remembered(const std::vector<std::shared_ptr<const T>>& things);
  Result<std::vector<Id>> store(const std::vector<const records::Line*>& lines);
  Result<std::vector<Id>> store(const std::vector<const records::Card*>& cards);
  Result<std::vector<Id>> store(const std::vector<const records::Node*>& nodes);
  Result<std::vector<Id>> store(const std::vector<const records::Pod*>& pods);
  Result<std::vector<Id>> store(const std::vector<const records::Labels*>& label_sets);

  sql::Database& database_;
  // By address. The key keeps the thing alive, so that no other can take its address.
  std::unordered_map<std::shared_ptr<const void>, Id> ids_;
};

// Looks things up by number, and keeps those in recent use. It is good for one transaction.
class DictionaryReader {
 public:
  explicit DictionaryReader(sql::Database& database) : database_(database) {}

  // Saves line() and pod() from fetching these one at a time.
  Result<void> load_lines(std::vector<Id> ids);
  Result<void> load_pods(std::vector<Id> ids);

  Result<records::LineRef> line(Id id);
  Result<PodRef> pod(Id id);

  // Frees what nothing else holds any more. Without this, memory grows with the window.
  void forget_unused();

 private:
  template <class T>
  using Cache = std::unordered_map<Id, std::shared_ptr<const T>>;
  Result<void> load_cards(std::vector<Id> ids);
  Result<void> load_nodes(std::vector<Id> ids);
  Result<void> load_labels(std::vector<Id> ids);

  sql::Database& database_;
  Cache<records::Line> lines_;
  Cache<records::Card> cards_;
  Cache<records::Node> nodes_;
  Cache<records::Pod> pods_;
  Cache<records::Labels> labels_;
};

}  // namespace gputally::ledger
