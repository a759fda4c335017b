#include <fmt/core.h>

#include <algorithm>

#include "base/config/fields.h"
#include "base/config/sections.h"

namespace gputally::config {
namespace {

using Naming = TeamRule::Naming;
using Shape = Value::Shape;

std::vector<std::string> rule_keys() {
  return {"name", "name_from", "namespace", "pod_labels", "namespace_labels", "from", "until"};
}

Result<void> read_name_source(const Value& source, TeamRule& rule) {
  if (same_key(source.text, "namespace")) {
    rule.naming = Naming::name_space;
    return {};
  }
  if (source.shape != Shape::map || source.items.size() != 1) {
    return source.refuse("\"name_from\" must say what names the team",
                         "Write namespace, {pod_label: NAME} or {namespace_label: NAME}.");
  }
  const Fields fields = TRY(Fields::read(source, "name_from", {"pod_label", "namespace_label"}));
  rule.naming = fields.find("pod_label") != nullptr ? Naming::pod_label : Naming::namespace_label;
  rule.name = TRY(read_text(source.items.front()));
  return {};
}

Result<TeamRule> read_rule(const Value& entry) {
  const Fields fields = TRY(Fields::read(entry, "a team rule", rule_keys()));
  TeamRule rule{.place = entry.place()};
  const Value* name = fields.find("name");
  const Value* source = fields.find("name_from");
  if ((name == nullptr) == (source == nullptr)) {
    return entry.refuse("a team rule needs either \"name\" or \"name_from\"",
                        "Write name: search, or name_from: {pod_label: team}.");
  }
  if (name != nullptr) rule.name = TRY(read_text(*name));
  if (source != nullptr) TRY(read_name_source(*source, rule));
  if (const Value* namespaces = fields.find("namespace")) {
    rule.namespaces = TRY(read_texts(*namespaces));
  }
  rule.pod_labels = TRY(read_labels(fields.find("pod_labels")));
  rule.namespace_labels = TRY(read_labels(fields.find("namespace_labels")));
  rule.dates = TRY(read_dates(fields));
  return rule;
}

// The short form "search: [search, search-*]".
Result<TeamRule> read_short_rule(const Value& value) {
  if (value.shape == Shape::map) {
    return value.refuse(fmt::format("team {} takes namespaces here", quote(value.key)),
                        "For other conditions, write a list of rules that start with \"- name:\".");
  }
  TeamRule rule{.place = value.place(), .name = value.key};
  rule.namespaces = TRY(read_texts(value));
  return rule;
}

bool matches_every_pod(const TeamRule& rule) {
  const bool always_has_name = rule.naming == Naming::fixed || rule.naming == Naming::name_space;
  const bool any_namespace =
      rule.namespaces.empty() || std::ranges::count(rule.namespaces, "*") > 0;
  return always_has_name && any_namespace && rule.pod_labels.empty() &&
         rule.namespace_labels.empty() && !rule.dates.from && !rule.dates.until;
}

bool names_a_team(const Value& value) {
  return same_key(value.key, "name") || same_key(value.key, "name_from");
}

}  // namespace

Result<std::vector<TeamRule>> read_teams(const Value& section) {
  std::vector<TeamRule> rules;
  if (section.shape == Shape::text || std::ranges::any_of(section.items, names_a_team)) {
    rules.push_back(TRY(read_rule(section)));
    return rules;
  }
  if (section.shape == Shape::map) TRY(refuse_repeats(section));
  for (const Value& entry : section.items) {
    if (!rules.empty() && matches_every_pod(rules.back())) {
      return entry.refuse(
          fmt::format("this rule is never reached, since {} matches every pod", rules.back().place),
          "The first rule that matches wins, so move the general one to the end.");
    }
    rules.push_back(TRY(section.shape == Shape::map ? read_short_rule(entry) : read_rule(entry)));
  }
  return rules;
}

}  // namespace gputally::config
