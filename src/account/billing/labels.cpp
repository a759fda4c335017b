#include "account/billing/labels.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

namespace gputally::billing {

std::string allowlist_flag(const LabelNames& names) {
  std::vector<std::string> lists;
  const auto add = [&](std::string_view resource, const std::set<std::string>& labels) {
    if (!labels.empty()) lists.push_back(fmt::format("{}=[{}]", resource, fmt::join(labels, ",")));
  };
  add("pods", names.pods);
  add("namespaces", names.namespaces);
  add("nodes", names.nodes);
  return fmt::format("--metric-labels-allowlist={}", fmt::join(lists, ","));
}

std::string_view label_value(const records::Labels& labels, std::string_view key) {
  const auto found = labels.find(key);
  return found == labels.end() ? std::string_view() : found->second;
}

bool glob_matches(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

bool any_glob_matches(std::span<const std::string> globs, const std::string& text,
                      const NameTest& name_test) {
  return std::ranges::any_of(globs, [&](const auto& glob) {
    return name_test ? name_test(glob, text) : glob_matches(glob, text);
  });
}

std::vector<LabelTest> label_tests(const std::vector<config::LabelCondition>& conditions) {
  std::vector<LabelTest> tests;
  for (const config::LabelCondition& condition : conditions) {
    tests.push_back({records::label_key(condition.name), condition.values});
    std::ranges::sort(tests.back().globs);
  }
  std::ranges::sort(tests);
  return tests;
}

bool passes(const records::Labels& labels, const std::vector<LabelTest>& tests,
            const NameTest& name_test) {
  return std::ranges::all_of(tests, [&](const LabelTest& test) {
    const auto found = labels.find(test.key);
    return found != labels.end() && !found->second.empty() &&
           any_glob_matches(test.globs, found->second, name_test);
  });
}

}  // namespace gputally::billing
