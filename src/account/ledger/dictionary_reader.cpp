#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "account/ledger/dictionary.h"
#include "account/ledger/packing.h"
#include "account/ledger/schema.h"

namespace gputally::ledger {
namespace {

// A row as it is stored, with the numbers of the rows that it refers to.
template <class T>
struct Stored {
  Id id = 0;
  std::shared_ptr<T> thing;
  std::array<Id, 3> parts{};
};

template <class Enum>
bool read_enum(std::int64_t stored, Enum last, Enum& value) {
  value = static_cast<Enum>(stored);
  return stored >= 0 && stored <= static_cast<std::int64_t>(last);
}

// Each returns whether the row makes sense.
bool read(const sql::Row& row, Stored<records::Line>& stored) {
  records::Line& line = *stored.thing;
  stored.parts = {row.integer(0), row.integer(1), row.integer(2)};
  line.mig_profile = row.text(3);
  line.estimated = row.integer(7) != 0;
  line.exclusive = row.integer(8) != 0;
  const bool known = read_enum(row.integer(4), records::kLastKind, line.kind) &&
                     read_enum(row.integer(5), records::kLastEvidence, line.evidence) &&
                     read_enum(row.integer(6), records::kLastRule, line.rule);
  const bool charged = line.kind == records::Kind::held || line.kind == records::Kind::trespass;
  return known && charged == (row.integer(2) != 0);
}

bool read(const sql::Row& row, Stored<records::Card>& stored) {
  *stored.thing = {row.text(0), row.text(1), row.text(2), static_cast<int>(row.integer(3))};
  return true;
}

bool read(const sql::Row& row, Stored<records::Node>& stored) {
  records::Node& node = *stored.thing;
  stored.parts = {row.integer(3)};
  node.cluster = row.text(0);
  node.name = row.text(1);
  node.provider_id = row.text(2);
  node.cards = static_cast<int>(row.integer(4));
  node.unmatched = row.integer(5) != 0;
  return node.cards > 0;
}

bool read(const sql::Row& row, Stored<records::Pod>& stored) {
  *stored.thing = {row.text(0), row.text(1), row.text(2), row.text(3)};
  stored.parts = {row.integer(4), row.integer(5)};
  return true;
}

bool read(const sql::Row& row, Stored<records::Labels>& stored) {
  std::optional<records::Labels> decoded = decode_labels(row.bytes(0));
  if (!decoded) return false;
  *stored.thing = *std::move(decoded);
  return true;
}

std::string_view table_of(std::string_view select) {
  const std::string_view rest = select.substr(select.find("FROM ") + 5);
  return rest.substr(0, rest.find(' '));
}

// Those of the rows that the cache lacks.
template <class T>
Result<std::vector<Stored<T>>> fetch(sql::Database& database,
                                     const std::unordered_map<Id, std::shared_ptr<const T>>& cache,
                                     std::vector<Id> ids, std::string_view select) {
  std::erase_if(ids, [&](Id id) { return cache.contains(id); });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  sql::Batch keys(ids.size());
  std::ranges::transform(ids, keys.begin(), [](Id id) { return sql::Tuple{id}; });

  std::vector<Stored<T>> found(ids.size());
  const auto keep = [&](std::size_t i, const sql::Row& row) -> Result<void> {
    found[i] = {ids[i], std::make_shared<T>()};
    if (read(row, found[i])) return {};
    return damaged(database, fmt::format("a row of {} makes no sense", table_of(select)));
  };
  TRY(database.query_each(select, keys, keep));
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (found[i].thing) continue;
    return damaged(database, fmt::format("row {} of {} is missing", ids[i], table_of(select)));
  }
  return found;
}

template <class T>
std::vector<Id> parts_of(const std::vector<Stored<T>>& rows,
                         std::initializer_list<std::size_t> which) {
  std::vector<Id> ids;
  for (const Stored<T>& row : rows) {
    for (const std::size_t part : which) {
      ids.push_back(row.parts[part]);
    }
  }
  return ids;
}

template <class Cache>
void forget_unused_in(Cache& cache) {
  std::erase_if(cache, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace

Result<void> DictionaryReader::load_lines(std::vector<Id> ids) {
  const auto lines =
      TRY(fetch(database_, lines_, std::move(ids),
                "SELECT card, node, pod, mig_profile, kind, evidence, rule, estimated, exclusive "
                "FROM lines WHERE id = ?"));
  TRY(load_cards(parts_of(lines, {0})));
  TRY(load_nodes(parts_of(lines, {1})));
  std::vector<Id> pods = parts_of(lines, {2});
  std::erase(pods, 0);
  TRY(load_pods(std::move(pods)));
  for (const auto& [id, line, parts] : lines) {
    line->card = cards_.at(parts[0]);
    line->node = nodes_.at(parts[1]);
    if (parts[2] != 0) line->pod = pods_.at(parts[2]);
    lines_[id] = line;
  }
  return {};
}

Result<void> DictionaryReader::load_pods(std::vector<Id> ids) {
  const auto pods =
      TRY(fetch(database_, pods_, std::move(ids),
                "SELECT namespace, name, workload_kind, workload_name, labels, namespace_labels "
                "FROM pods WHERE id = ?"));
  TRY(load_labels(parts_of(pods, {0, 1})));
  for (const auto& [id, pod, parts] : pods) {
    pod->labels = *labels_.at(parts[0]);
    pod->namespace_labels = *labels_.at(parts[1]);
    pods_[id] = pod;
  }
  return {};
}

Result<void> DictionaryReader::load_nodes(std::vector<Id> ids) {
  const auto nodes = TRY(
      fetch(database_, nodes_, std::move(ids),
            "SELECT cluster, name, provider_id, labels, cards, unmatched FROM nodes WHERE id = ?"));
  TRY(load_labels(parts_of(nodes, {0})));
  for (const auto& [id, node, parts] : nodes) {
    node->labels = *labels_.at(parts[0]);
    nodes_[id] = node;
  }
  return {};
}

Result<void> DictionaryReader::load_cards(std::vector<Id> ids) {
  constexpr std::string_view kSelect =
      "SELECT uuid, gpu_index, model, ordinal FROM cards WHERE id = ?";
  for (const auto& card : TRY(fetch(database_, cards_, std::move(ids), kSelect))) {
    cards_[card.id] = card.thing;
  }
  return {};
}

Result<void> DictionaryReader::load_labels(std::vector<Id> ids) {
  constexpr std::string_view kSelect = "SELECT labels FROM label_sets WHERE id = ?";
  for (const auto& labels : TRY(fetch(database_, labels_, std::move(ids), kSelect))) {
    labels_[labels.id] = labels.thing;
  }
  return {};
}

Result<records::LineRef> DictionaryReader::line(Id id) {
  if (const auto known = lines_.find(id); known != lines_.end()) return known->second;
  TRY(load_lines({id}));
  return lines_.at(id);
}

Result<PodRef> DictionaryReader::pod(Id id) {
  if (const auto known = pods_.find(id); known != pods_.end()) return known->second;
  TRY(load_pods({id}));
  return pods_.at(id);
}

void DictionaryReader::forget_unused() {
  forget_unused_in(lines_);
  forget_unused_in(pods_);
  forget_unused_in(nodes_);
  forget_unused_in(cards_);
  labels_.clear();
}

}  // namespace gputally::ledger
