#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "account/records/line.h"
#include "io/sql/database.h"

// Lines, and the cards, nodes, pods and labels that they are made of, are stored once each. Hours
// refer to them by number.
namespace gputally::ledger {

using Id = std::int64_t;
using PodRef = std::shared_ptr<const records::Pod>;

// Numbers things, storing those that are new. It is good for one transaction.
class DictionaryWriter {
 public:
  explicit DictionaryWriter(sql::Database& database) : database_(database) {}

  Result<Id> id_of(const records::LineRef& line);
  Result<Id> id_of(const PodRef& pod);  // 0 for none.

 private:
  Result<Id> store(const records::Line& line);
  Result<Id> store(const records::Card& card);
  Result<Id> store(const records::Node& node);
  Result<Id> store(const records::Pod& pod);
  Result<Id> store(const records::Labels& labels);
  Result<Id> find_or_add(std::string_view find, std::string_view add, sql::Values values);
  template <class T>
  Result<Id> remembered(const std::shared_ptr<const T>& thing);

  sql::Database& database_;
  // By address. The key keeps the thing alive, so that no other can take its address.
  std::unordered_map<std::shared_ptr<const void>, Id> ids_;
};

// Looks things up by number, and keeps those in recent use. It is good for one transaction.
class DictionaryReader {
 public:
  explicit DictionaryReader(sql::Database& database) : database_(database) {}

  Result<records::LineRef> line(Id id);
  Result<PodRef> pod(Id id);

  // Frees what nothing else holds any more. Without this, memory grows with the window.
  void forget_unused();

 private:
  template <class T>
  using Cache = std::unordered_map<Id, std::shared_ptr<const T>>;
  template <class T>
  Result<std::shared_ptr<const T>> cached(Cache<T>& cache, Id id, std::string_view select);
  Result<void> fill(const sql::Rows& row, records::Line& line);
  Result<void> fill(const sql::Rows& row, records::Card& card);
  Result<void> fill(const sql::Rows& row, records::Node& node);
  Result<void> fill(const sql::Rows& row, records::Pod& pod);
  Result<void> fill(const sql::Rows& row, records::Labels& labels);
  Result<records::Labels> labels(Id id);

  sql::Database& database_;
  Cache<records::Line> lines_;
  Cache<records::Card> cards_;
  Cache<records::Node> nodes_;
  Cache<records::Pod> pods_;
  Cache<records::Labels> labels_;
};

}  // namespace gputally::ledger
