#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "account/billing/bill.h"
#include "account/outcomes/cost.h"
#include "account/records/line.h"
#include "io/opencost/allocation.h"

namespace gputally::outcomes {

// What a workload cost in one period.
struct Slot {
  Instant start;
  Cost cost;
  bool held_gpus = false;
};

// Traces, the bill and OpenCost each name clusters in their own way, so a workload is known by its
// namespace and name alone.
struct Workload {
  std::string name_space;
  std::string name;         // Empty for what OpenCost gives for a namespace as a whole.
  std::size_t index = 0;    // In Infrastructure::workloads().
  records::Pod pod;         // One of its pods, for the labels that team rules read.
  std::vector<Slot> slots;  // By start.
  bool held_gpus = false;
  Intervals on_whole_nodes;  // When the price of its GPUs covered its CPU and memory.

  [[nodiscard]] std::string full_name() const;
};

// What became of OpenCost's figures.
struct OpenCostSummary {
  std::int64_t allocations = 0;
  opencost::Costs counted;  // Never its GPU cost.
  Money gpu_left_out;
  Money covered_by_nodes;  // CPU and memory that a whole-node price had already charged.
  Money outside_window;
};

// What GPUs and the rest of the cluster cost, workload by workload and period by period.
class Infrastructure {
 public:
  // Periods start at multiples of `period` since the Unix epoch. With `namespaces`, names or
  // globs, only their workloads count.
  explicit Infrastructure(Duration period = kHour, std::vector<std::string> namespaces = {})
      : period_(period), namespaces_(std::move(namespaces)) {}
  // Its workloads point at one another, so it can move and cannot be copied.
  Infrastructure(Infrastructure&&) = default;
  Infrastructure& operator=(Infrastructure&&) = default;

  [[nodiscard]] Duration period() const { return period_; }
  [[nodiscard]] const std::vector<std::string>& namespaces() const { return namespaces_; }
  [[nodiscard]] bool admits(const std::string& name_space) const;

  // Finds or adds the workload of a pod.
  Workload& workload_of(const records::Pod& pod);
  [[nodiscard]] Slot& slot_of(Workload& workload, Instant time) const;

  [[nodiscard]] const std::deque<Workload>& workloads() const { return workloads_; }
  std::deque<Workload>& workloads() { return workloads_; }
  // Without a namespace these find a name that only one namespace has. Null where there is none.
  [[nodiscard]] const Workload* find(std::string_view name_space, std::string_view name) const;
  [[nodiscard]] const Workload* find_pod(std::string_view name_space, std::string_view pod) const;
  // "NAMESPACE/NAME", "NAMESPACE/KIND/NAME" or "NAME", of a workload or else of a pod.
  [[nodiscard]] const Workload* find_written(std::string_view text) const;

  // Cost that is no workload's, by what it is.
  std::map<std::string, Cost> idle;
  std::map<std::string, Cost> unowned;
  // Each node of the bill, with the times when its price was for the whole of it.
  std::map<std::string, Intervals> nodes;

  std::optional<billing::Scope> bill;  // Where one was read.
  std::optional<OpenCostSummary> opencost;
  std::vector<std::string> warnings;

 private:
  // By name and then namespace, so that the namespaces of one name lie together.
  using Index = std::map<std::pair<std::string, std::string>, Workload*>;

  static const Workload* find_in(const Index& index, std::string_view name_space,
                                 std::string_view name);

  Duration period_;
  std::vector<std::string> namespaces_;
  std::deque<Workload> workloads_;
  Index by_name_;
  Index by_pod_;
};

}  // namespace gputally::outcomes
