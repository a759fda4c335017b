#include "account/ledger/dictionary.h"
#include "account/ledger/packing.h"

namespace gputally::ledger {
namespace {

template <class T>
std::int64_t number(T value) {
  return static_cast<std::int64_t>(value);
}

}  // namespace

Result<Id> DictionaryWriter::id_of(const records::LineRef& line) {
  return remembered(line);
}

Result<Id> DictionaryWriter::id_of(const PodRef& pod) {
  return pod ? remembered(pod) : 0;
}

template <class T>
Result<Id> DictionaryWriter::remembered(const std::shared_ptr<const T>& thing) {
  if (const auto known = ids_.find(thing); known != ids_.end()) return known->second;
  const Id id = TRY(store(*thing));
  return ids_[thing] = id;
}

Result<Id> DictionaryWriter::find_or_add(std::string_view find, std::string_view add,
                                         sql::Values values) {
  if (const std::optional<Id> found = TRY(database_.integer(find, values))) return *found;
  TRY(database_.run(add, values));
  return *TRY(database_.integer("SELECT last_insert_rowid()"));
}

Result<Id> DictionaryWriter::store(const records::Labels& labels) {
  return find_or_add("SELECT id FROM label_sets WHERE labels = ?",
                     "INSERT INTO label_sets VALUES (NULL, ?)", {sql::Blob{encode_labels(labels)}});
}

Result<Id> DictionaryWriter::store(const records::Card& card) {
  return find_or_add("SELECT id FROM cards WHERE (uuid, gpu_index, model, ordinal) = (?, ?, ?, ?)",
                     "INSERT INTO cards VALUES (NULL, ?, ?, ?, ?)",
                     {card.uuid, card.index, card.model, number(card.ordinal)});
}

Result<Id> DictionaryWriter::store(const records::Node& node) {
  const Id labels = TRY(store(node.labels));
  return find_or_add(
      "SELECT id FROM nodes "
      "WHERE (cluster, name, provider_id, labels, cards, unmatched) = (?, ?, ?, ?, ?, ?)",
      "INSERT INTO nodes VALUES (NULL, ?, ?, ?, ?, ?, ?)",
      {node.cluster, node.name, node.provider_id, labels, number(node.cards),
       number(node.unmatched)});
}

Result<Id> DictionaryWriter::store(const records::Pod& pod) {
  const Id labels = TRY(store(pod.labels));
  const Id namespace_labels = TRY(store(pod.namespace_labels));
  return find_or_add(
      "SELECT id FROM pods WHERE (namespace, name, workload_kind, workload_name, labels, "
      "namespace_labels) = (?, ?, ?, ?, ?, ?)",
      "INSERT INTO pods VALUES (NULL, ?, ?, ?, ?, ?, ?)",
      {pod.name_space, pod.name, pod.workload_kind, pod.workload_name, labels, namespace_labels});
}

Result<Id> DictionaryWriter::store(const records::Line& line) {
  const Id card = TRY(remembered(line.card));
  const Id node = TRY(remembered(line.node));
  const Id pod = TRY(id_of(line.pod));
  return find_or_add(
      "SELECT id FROM lines WHERE (card, node, pod, mig_profile, kind, evidence, rule, estimated, "
      "exclusive) = (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      "INSERT INTO lines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {card, node, pod, line.mig_profile, number(line.kind), number(line.evidence),
       number(line.rule), number(line.estimated), number(line.exclusive)});
}

}  // namespace gputally::ledger
