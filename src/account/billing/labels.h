#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "account/records/line.h"
#include "base/config/config.h"

namespace gputally::billing {

// Labels as Kubernetes spells them. records::label_key gives each one's key in the metrics.
struct LabelNames {
  std::set<std::string> pods;
  std::set<std::string> namespaces;
  std::set<std::string> nodes;

  [[nodiscard]] bool empty() const { return pods.empty() && namespaces.empty() && nodes.empty(); }
};

// The kube-state-metrics flag that exports them: "--metric-labels-allowlist=pods=[team]".
std::string allowlist_flag(const LabelNames& names);

// A label's value; empty where it is absent, which Prometheus does not tell apart.
std::string_view label_value(const records::Labels& labels, std::string_view key);

bool glob_matches(const std::string& glob, const std::string& text);
// Stands in for glob_matches where globs and names are masked. Otherwise it is empty.
using NameTest = std::function<bool(const std::string& glob, const std::string& name)>;
bool any_glob_matches(std::span<const std::string> globs, const std::string& text,
                      const NameTest& name_test = {});

struct LabelTest {
  std::string key;  // In records::Labels.
  std::vector<std::string> globs;
  auto operator<=>(const LabelTest&) const = default;
};

// Sorted, so that equal conditions give equal tests.
std::vector<LabelTest> label_tests(const std::vector<config::LabelCondition>& conditions);
bool passes(const records::Labels& labels, const std::vector<LabelTest>& tests,
            const NameTest& name_test = {});

}  // namespace gputally::billing
