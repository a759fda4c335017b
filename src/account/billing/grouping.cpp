#include "account/billing/grouping.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::billing {
namespace {

using Field = Grouping::Field;
using Source = Grouping::Source;

// In the order of Source.
constexpr std::string_view kNames[] = {"cluster", "node",      "model",       "gpu",
                                       "team",    "namespace", "workload",    "pod",
                                       "day",     "pool",      "provider_id", "label:NAME"};
static_assert(std::size(kNames) == static_cast<std::size_t>(Source::label) + 1);
constexpr std::string_view kLabelPrefix = "label:";

Result<Field> parse_field(std::string_view text) {
  const std::string lowered = lower_case(text);
  if (lowered.starts_with(kLabelPrefix) && text.size() > kLabelPrefix.size()) {
    const std::string_view label = trimmed(text.substr(kLabelPrefix.size()));
    return Field{Source::label, std::string(label), records::label_key(label)};
  }
  const auto* const found = std::ranges::find(kNames, lowered);
  if (found != std::end(kNames)) return Field{static_cast<Source>(found - std::begin(kNames))};

  const std::vector<std::string> names(std::begin(kNames), std::end(kNames));
  std::string hint = fmt::format("The fields are {}.", list_names(names, names.size()));
  if (const auto nearest = nearest_name(text, names)) {
    hint = fmt::format("Did you mean \"{}\"? {}", *nearest, hint);
  }
  return bad_input(fmt::format("--by: \"{}\" is not a field", printable(text)), hint);
}

std::string_view nearest_label(const records::Line& line, std::string_view key) {
  std::string_view value;
  if (line.pod) value = label_value(line.pod->labels, key);
  if (line.pod && value.empty()) value = label_value(line.pod->namespace_labels, key);
  return value.empty() ? label_value(line.node->labels, key) : value;
}

}  // namespace

std::string workload_of(const records::Pod& pod) {
  if (pod.workload_name.empty()) return "Pod/" + pod.name;
  return pod.workload_kind + "/" + pod.workload_name;
}

// Empty where the field does not apply.
std::string Grouping::value_of(const Field& field, const records::Line& line, const Terms& terms,
                               const std::string& day) const {
  switch (field.source) {
    case Source::cluster:
      return line.node->cluster;
    case Source::node:
      return line.node->name;
    case Source::model:
      return std::string(terms.model);
    case Source::gpu:
      if (!line.card->uuid.empty()) return line.card->uuid;
      return fmt::format("{}/#{}", line.node->name, line.card->ordinal);
    case Source::team:
      return std::string(terms.team.name);
    case Source::name_space:
      return line.pod ? line.pod->name_space : "";
    case Source::workload:
      return line.pod ? workload_of(*line.pod) : "";
    case Source::pod:
      return line.pod ? line.pod->name : "";
    case Source::day:
      return day;
    case Source::pool:
      return std::string(label_value(line.node->labels, pool_key_));
    case Source::provider_id:
      return line.node->provider_id;
    case Source::label:
      return std::string(nearest_label(line, field.label_key));
  }
  return {};
}

Result<Grouping> Grouping::parse(const std::vector<std::string>& by, std::string_view pool_label) {
  Grouping grouping;
  grouping.pool_key_ = records::label_key(pool_label);
  std::vector<Field>& fields = grouping.fields_;
  const auto has = [&](const Field& field) { return std::ranges::count(fields, field) > 0; };
  for (const std::string& list : by) {
    for (const std::string_view text : split(list, ",")) {
      Field field = TRY(parse_field(trimmed(text)));
      if (!has(field)) fields.push_back(std::move(field));
    }
  }
  if (has({Source::pool}) && pool_label.empty()) {
    return bad_input("--by: no node label is set to name the pools",
                     "Add pools: {label: NAME} to the config, or use --by label:NAME.");
  }
  // Pods and workloads are only named within a namespace.
  const auto needs_namespace = std::ranges::find_if(fields, [](const Field& field) {
    return field.source == Source::pod || field.source == Source::workload;
  });
  if (needs_namespace != fields.end() && !has({Source::name_space})) {
    fields.insert(needs_namespace, Field{Source::name_space});
  }
  return grouping;
}

void Grouping::add(Source source) {
  if (std::ranges::count(fields_, source, &Field::source) == 0) fields_.push_back({source});
}

std::vector<std::string> Grouping::names() const {
  std::vector<std::string> names;
  for (const Field& field : fields_) {
    if (field.source == Source::label) {
      names.push_back(std::string(kLabelPrefix) + field.label);
    } else {
      names.emplace_back(kNames[static_cast<std::size_t>(field.source)]);
    }
  }
  return names;
}

std::vector<std::string> Grouping::labels() const {
  std::vector<std::string> labels;
  for (const Field& field : fields_) {
    if (field.source == Source::label) labels.push_back(field.label);
  }
  return labels;
}

bool Grouping::daily() const {
  return std::ranges::count(fields_, Source::day, &Field::source) > 0;
}

RowKey Grouping::key_of(const records::Line& line, const Terms& terms,
                        const std::string& day) const {
  RowKey key{.kind = line.kind};
  key.values.reserve(fields_.size());
  for (const Field& field : fields_) {
    std::string value = value_of(field, line, terms, day);
    key.values.push_back(value.empty() ? std::nullopt : std::optional(std::move(value)));
  }
  return key;
}

}  // namespace gputally::billing
