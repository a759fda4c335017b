#include "account/billing/filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::billing {
namespace {

Filter::Miss miss(std::string_view noun, const std::string& wanted,
                  const std::set<std::string>& seen) {
  const std::string cause =
      fmt::format("{} \"{}\" held no GPU in this window", noun, printable(wanted));
  if (seen.empty()) return {cause, "Check its spelling, or try another window."};
  const std::vector<std::string> names(seen.begin(), seen.end());
  std::string hint = fmt::format("Those that did: {}.", list_names(names, 10));
  if (const auto nearest = nearest_name(wanted, names)) {
    hint = fmt::format("Did you mean \"{}\"? {}", printable(*nearest), hint);
  }
  return {cause, hint};
}

void add_misses(std::string_view noun, const std::vector<std::string>& globs,
                const std::set<std::string>& seen, const NameTest& name_test,
                std::vector<Filter::Miss>& misses) {
  for (const std::string& glob : globs) {
    const auto matches = [&](const std::string& name) {
      return any_glob_matches({&glob, 1}, name, name_test);
    };
    if (std::ranges::none_of(seen, matches)) misses.push_back(miss(noun, glob, seen));
  }
}

}  // namespace

std::string Filter::Miss::as_warning() const {
  std::string text = fmt::format("{}, so it has no rows. {}", cause, hint);
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

Filter::Filter(std::vector<std::string> namespaces, std::vector<std::string> teams, std::string pod)
    : namespaces_(std::move(namespaces)), teams_(std::move(teams)), pod_(std::move(pod)) {}

bool Filter::admits(const records::Pod& pod, std::string_view team) const {
  return (namespaces_.empty() || any_glob_matches(namespaces_, pod.name_space, name_test_)) &&
         (teams_.empty() || any_glob_matches(teams_, std::string(team), name_test_)) &&
         (pod_.empty() || any_glob_matches({&pod_, 1}, pod.name, name_test_));
}

std::string Filter::note() const {
  std::vector<std::string> parts;
  if (!namespaces_.empty()) {
    parts.push_back(fmt::format("namespace {}", fmt::join(namespaces_, " or ")));
  }
  if (!teams_.empty()) parts.push_back(fmt::format("team {}", fmt::join(teams_, " or ")));
  if (!pod_.empty()) parts.push_back("pod " + pod_);
  return fmt::format("{}", fmt::join(parts, ", "));
}

void Filter::see_holder(const records::Pod& pod, std::string_view team) {
  seen_namespaces_.insert(pod.name_space);
  if (!teams_.empty()) seen_teams_.emplace(team);
  admitted_any_ = admitted_any_ || admits(pod, team);
  if (!pod_.empty() && any_glob_matches(namespaces_, pod.name_space, name_test_)) {
    seen_pods_.insert(pod.name);
  }
}

std::vector<Filter::Miss> Filter::misses() const {
  std::vector<Miss> misses;
  add_misses("namespace", namespaces_, seen_namespaces_, name_test_, misses);
  add_misses("team", teams_, seen_teams_, name_test_, misses);
  if (!misses.empty() || admitted_any_ || !active()) return misses;
  if (!pod_.empty()) return {miss("pod", pod_, seen_pods_)};
  return {{fmt::format("no holder in this window has both {}", printable(note())),
           "Drop one of the two filters."}};
}

}  // namespace gputally::billing
