#include <fmt/core.h>

#include "account/ledger/dictionary.h"
#include "account/ledger/packing.h"
#include "account/ledger/schema.h"

namespace gputally::ledger {
namespace {

template <class Enum>
bool read_enum(std::int64_t stored, Enum last, Enum& value) {
  value = static_cast<Enum>(stored);
  return stored >= 0 && stored <= static_cast<std::int64_t>(last);
}

template <class Cache>
void forget_unused_in(Cache& cache) {
  std::erase_if(cache, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace

template <class T>
Result<std::shared_ptr<const T>> DictionaryReader::cached(Cache<T>& cache, Id id,
                                                          std::string_view select) {
  if (const auto known = cache.find(id); known != cache.end()) return known->second;
  sql::Rows row = TRY(database_.query(select, {id}));
  if (!TRY(row.next())) {
    const std::string_view table = select.substr(select.find("FROM ") + 5);
    return damaged(database_,
                   fmt::format("row {} of {} is missing", id, table.substr(0, table.find(' '))));
  }
  auto thing = std::make_shared<T>();
  TRY(fill(row, *thing));
  return cache[id] = std::move(thing);
}

Result<records::LineRef> DictionaryReader::line(Id id) {
  return cached(lines_, id,
                "SELECT card, node, pod, mig_profile, kind, evidence, rule, estimated, exclusive "
                "FROM lines WHERE id = ?");
}

Result<PodRef> DictionaryReader::pod(Id id) {
  return cached(pods_, id,
                "SELECT namespace, name, workload_kind, workload_name, labels, namespace_labels "
                "FROM pods WHERE id = ?");
}

Result<records::Labels> DictionaryReader::labels(Id id) {
  return *TRY(cached(labels_, id, "SELECT labels FROM label_sets WHERE id = ?"));
}

Result<void> DictionaryReader::fill(const sql::Rows& row, records::Line& line) {
  line.card = TRY(cached(cards_, row.integer(0),
                         "SELECT uuid, gpu_index, model, ordinal FROM cards WHERE id = ?"));
  line.node = TRY(cached(
      nodes_, row.integer(1),
      "SELECT cluster, name, provider_id, labels, cards, unmatched FROM nodes WHERE id = ?"));
  if (row.integer(2) != 0) line.pod = TRY(pod(row.integer(2)));
  line.mig_profile = row.text(3);
  line.estimated = row.integer(7) != 0;
  line.exclusive = row.integer(8) != 0;
  const bool known = read_enum(row.integer(4), records::kLastKind, line.kind) &&
                     read_enum(row.integer(5), records::kLastEvidence, line.evidence) &&
                     read_enum(row.integer(6), records::kLastRule, line.rule);
  const bool charged = line.kind == records::Kind::held || line.kind == records::Kind::trespass;
  if (known && charged == (line.pod != nullptr) && line.node->cards > 0) return {};
  return damaged(database_, "a row of lines makes no sense");
}

Result<void> DictionaryReader::fill(const sql::Rows& row, records::Card& card) {
  card = {row.text(0), row.text(1), row.text(2), static_cast<int>(row.integer(3))};
  return {};
}

Result<void> DictionaryReader::fill(const sql::Rows& row, records::Node& node) {
  node.labels = TRY(labels(row.integer(3)));
  node.cluster = row.text(0);
  node.name = row.text(1);
  node.provider_id = row.text(2);
  node.cards = static_cast<int>(row.integer(4));
  node.unmatched = row.integer(5) != 0;
  return {};
}

Result<void> DictionaryReader::fill(const sql::Rows& row, records::Pod& pod) {
  pod = {row.text(0), row.text(1), row.text(2), row.text(3)};
  pod.labels = TRY(labels(row.integer(4)));
  pod.namespace_labels = TRY(labels(row.integer(5)));
  return {};
}

Result<void> DictionaryReader::fill(const sql::Rows& row, records::Labels& labels) {
  std::optional<records::Labels> decoded = decode_labels(row.bytes(0));
  if (!decoded) return damaged(database_, "a row of label_sets cannot be read");
  labels = *std::move(decoded);
  return {};
}

void DictionaryReader::forget_unused() {
  forget_unused_in(lines_);
  forget_unused_in(pods_);
  forget_unused_in(nodes_);
  forget_unused_in(cards_);
  labels_.clear();
}

}  // namespace gputally::ledger
