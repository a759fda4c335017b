#include "account/outcomes/infrastructure.h"

#include <algorithm>

#include "account/billing/labels.h"
#include "base/core/text.h"

namespace gputally::outcomes {

std::string Workload::full_name() const {
  return name.empty() ? name_space : name_space + "/" + name;
}

bool Infrastructure::admits(const std::string& name_space) const {
  return namespaces_.empty() ||
         (!name_space.empty() && billing::any_glob_matches(namespaces_, name_space));
}

Workload& Infrastructure::workload_of(const records::Pod& pod) {
  Workload*& workload = by_name_[{pod.workload_name, pod.name_space}];
  if (workload == nullptr) {
    workload = &workloads_.emplace_back(pod.name_space, pod.workload_name, workloads_.size(), pod);
  }
  if (!pod.name.empty()) by_pod_[{pod.name, pod.name_space}] = workload;
  return *workload;
}

Slot& Infrastructure::slot_of(Workload& workload, Instant time) const {
  const Instant start = floor_to(time, period_);
  std::vector<Slot>& slots = workload.slots;
  const auto next = std::ranges::lower_bound(slots, start, {}, &Slot::start);
  return next != slots.end() && next->start == start ? *next : *slots.insert(next, Slot{start});
}

const Workload* Infrastructure::find_in(const Index& index, std::string_view name_space,
                                        std::string_view name) {
  const auto found = index.lower_bound({std::string(name), std::string(name_space)});
  if (found == index.end() || found->first.first != name) return nullptr;
  if (!name_space.empty()) return found->first.second == name_space ? found->second : nullptr;
  const auto next = std::next(found);
  const bool is_only = next == index.end() || next->first.first != name;
  return is_only && !name.empty() ? found->second : nullptr;
}

const Workload* Infrastructure::find(std::string_view name_space, std::string_view name) const {
  return find_in(by_name_, name_space, name);
}

const Workload* Infrastructure::find_pod(std::string_view name_space, std::string_view pod) const {
  return find_in(by_pod_, name_space, pod);
}

const Workload* Infrastructure::find_written(std::string_view text) const {
  // Kubernetes names are in lower case, however a spreadsheet shows them.
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> parts = split(lower, "/");
  if (parts.empty()) return nullptr;
  const std::string_view name_space = parts.size() > 1 ? trimmed(parts.front()) : "";
  const Workload* workload = find(name_space, trimmed(parts.back()));
  return workload != nullptr ? workload : find_pod(name_space, trimmed(parts.back()));
}

}  // namespace gputally::outcomes
