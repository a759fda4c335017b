#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "account/billing/labels.h"
#include "account/records/line.h"

namespace gputally::billing {

// Which pods a result is about. It remembers those that it was shown, to say what exists.
class Filter {
 public:
  Filter() = default;
  // Names or globs; an empty list admits all.
  Filter(std::vector<std::string> namespaces, std::vector<std::string> teams, std::string pod = {});

  void match_with(NameTest name_test) { name_test_ = std::move(name_test); }

  // A result with a filter has none of the platform's lines.
  [[nodiscard]] bool active() const { return !namespaces_.empty() || !teams_.empty(); }
  [[nodiscard]] bool admits(const records::Pod& pod, std::string_view team) const;
  // As in "namespace search, team ml".
  [[nodiscard]] std::string note() const;

  void see_holder(const records::Pod& pod, std::string_view team);

  // Something asked for that held no GPU.
  struct Miss {
    std::string cause;
    std::string hint;

    [[nodiscard]] std::string as_warning() const;
  };
  [[nodiscard]] std::vector<Miss> misses() const;

 private:
  std::vector<std::string> namespaces_;
  std::vector<std::string> teams_;
  std::string pod_;
  NameTest name_test_;

  std::set<std::string> seen_namespaces_;
  std::set<std::string> seen_teams_;
  std::set<std::string> seen_pods_;  // In the namespaces asked for, and only if a pod is.
  bool admitted_any_ = false;
};

}  // namespace gputally::billing
