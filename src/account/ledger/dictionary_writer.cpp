#include <algorithm>
#include <map>

#include "account/ledger/dictionary.h"
#include "account/ledger/packing.h"

namespace gputally::ledger {
namespace {

using Ids = std::vector<Id>;

struct TableSql {
  std::string_view find;
  std::string_view last_id;
  std::string_view add;
};

constexpr TableSql kLabelSets{"SELECT id FROM label_sets WHERE labels = ?",
                              "SELECT max(id) FROM label_sets",
                              "INSERT INTO label_sets VALUES (?, ?)"};
constexpr TableSql kCards{
    "SELECT id FROM cards WHERE (uuid, gpu_index, model, ordinal) = (?, ?, ?, ?)",
    "SELECT max(id) FROM cards", "INSERT INTO cards VALUES (?, ?, ?, ?, ?)"};
constexpr TableSql kNodes{
    "SELECT id FROM nodes "
    "WHERE (cluster, name, provider_id, labels, cards, unmatched) = (?, ?, ?, ?, ?, ?)",
    "SELECT max(id) FROM nodes", "INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)"};
constexpr TableSql kPods{
    "SELECT id FROM pods WHERE (namespace, name, workload_kind, workload_name, labels, "
    "namespace_labels) = (?, ?, ?, ?, ?, ?)",
    "SELECT max(id) FROM pods", "INSERT INTO pods VALUES (?, ?, ?, ?, ?, ?, ?)"};
constexpr TableSql kLines{
    "SELECT id FROM lines WHERE (card, node, pod, mig_profile, kind, evidence, rule, estimated, "
    "exclusive) = (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    "SELECT max(id) FROM lines", "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};

template <class T>
std::int64_t number(T value) {
  return static_cast<std::int64_t>(value);
}

// Gives the rows that have no id yet the next ones. No other writer can, until the commit.
Result<void> add_missing(sql::Database& database, const TableSql& table, sql::Batch rows,
                         Ids& ids) {
  if (std::ranges::count(ids, 0) == 0) return {};
  Id last = TRY(database.integer(table.last_id)).value_or(0);
  sql::Batch added;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (ids[i] != 0) continue;
    ids[i] = ++last;
    rows[i].emplace(rows[i].begin(), last);
    added.push_back(std::move(rows[i]));
  }
  return database.insert_each(table.add, added);
}

Result<Ids> find_or_add(sql::Database& database, const TableSql& table, const sql::Batch& rows) {
  sql::Batch distinct;
  std::map<sql::Tuple, std::size_t> places;
  std::vector<std::size_t> place_of_row;
  for (const sql::Tuple& row : rows) {
    const auto [place, is_new] = places.try_emplace(row, distinct.size());
    if (is_new) distinct.push_back(row);
    place_of_row.push_back(place->second);
  }
  Ids distinct_ids(distinct.size());
  const auto keep = [&](std::size_t i, const sql::Row& row) {
    distinct_ids[i] = row.integer(0);
    return Result<void>();
  };
  TRY(database.query_each(table.find, distinct, keep));
  TRY(add_missing(database, table, std::move(distinct), distinct_ids));
  Ids ids(rows.size());
  std::ranges::transform(place_of_row, ids.begin(), [&](std::size_t i) { return distinct_ids[i]; });
  return ids;
}

template <class Part>
std::vector<Part> parts_of(const std::vector<const records::Line*>& lines,
                           Part records::Line::* part) {
  std::vector<Part> parts(lines.size());
  std::ranges::transform(lines, parts.begin(), part);
  return parts;
}

}  // namespace

Result<Ids> DictionaryWriter::ids_of(const std::vector<records::LineRef>& lines) {
  return remembered(lines);
}

Result<Ids> DictionaryWriter::ids_of(const std::vector<PodRef>& pods) {
  return remembered(pods);
}

Result<Id> DictionaryWriter::id_of(const records::LineRef& line) {
  return TRY(ids_of(std::vector{line})).front();
}

Result<Id> DictionaryWriter::id_of(const PodRef& pod) {
  return TRY(ids_of(std::vector{pod})).front();
}

template <class T>
Result<Ids> DictionaryWriter::remembered(const std::vector<std::shared_ptr<const T>>& things) {
  // An element of the map stays where it is as the map grows.
  std::vector<const Id*> places;
  std::vector<const T*> unknown;
  std::vector<Id*> to_fill;
  for (const std::shared_ptr<const T>& thing : things) {
    const auto [place, is_new] = ids_.try_emplace(thing, 0);
    places.push_back(&place->second);
    if (!is_new || !thing) continue;
    unknown.push_back(thing.get());
    to_fill.push_back(&place->second);
  }
  const Ids stored = TRY(store(unknown));
  for (std::size_t i = 0; i < stored.size(); ++i) {
    *to_fill[i] = stored[i];
  }
  Ids ids(things.size());
  std::ranges::transform(places, ids.begin(), [](const Id* id) { return *id; });
  return ids;
}

Result<Ids> DictionaryWriter::store(const std::vector<const records::Labels*>& label_sets) {
  sql::Batch rows;
  for (const records::Labels* labels : label_sets) {
    rows.push_back({sql::KeptBlob{encode_labels(*labels)}});
  }
  return find_or_add(database_, kLabelSets, rows);
}

Result<Ids> DictionaryWriter::store(const std::vector<const records::Card*>& cards) {
  sql::Batch rows;
  for (const records::Card* card : cards) {
    rows.push_back({card->uuid, card->index, card->model, number(card->ordinal)});
  }
  return find_or_add(database_, kCards, rows);
}

Result<Ids> DictionaryWriter::store(const std::vector<const records::Node*>& nodes) {
  std::vector<const records::Labels*> label_sets(nodes.size());
  std::ranges::transform(nodes, label_sets.begin(), [](const auto* node) { return &node->labels; });
  const Ids labels = TRY(store(label_sets));
  sql::Batch rows;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const records::Node& node = *nodes[i];
    rows.push_back({node.cluster, node.name, node.provider_id, labels[i], number(node.cards),
                    number(node.unmatched)});
  }
  return find_or_add(database_, kNodes, rows);
}

Result<Ids> DictionaryWriter::store(const std::vector<const records::Pod*>& pods) {
  std::vector<const records::Labels*> label_sets;
  for (const records::Pod* pod : pods) {
    label_sets.insert(label_sets.end(), {&pod->labels, &pod->namespace_labels});
  }
  const Ids labels = TRY(store(label_sets));
  sql::Batch rows;
  for (std::size_t i = 0; i < pods.size(); ++i) {
    const records::Pod& pod = *pods[i];
    rows.push_back({pod.name_space, pod.name, pod.workload_kind, pod.workload_name, labels[2 * i],
                    labels[(2 * i) + 1]});
  }
  return find_or_add(database_, kPods, rows);
}

Result<Ids> DictionaryWriter::store(const std::vector<const records::Line*>& lines) {
  const Ids cards = TRY(remembered(parts_of(lines, &records::Line::card)));
  const Ids nodes = TRY(remembered(parts_of(lines, &records::Line::node)));
  const Ids pods = TRY(remembered(parts_of(lines, &records::Line::pod)));
  sql::Batch rows;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const records::Line& line = *lines[i];
    rows.push_back({cards[i], nodes[i], pods[i], line.mig_profile, number(line.kind),
                    number(line.evidence), number(line.rule), number(line.estimated),
                    number(line.exclusive)});
  }
  return find_or_add(database_, kLines, rows);
}

}  // namespace gputally::ledger
