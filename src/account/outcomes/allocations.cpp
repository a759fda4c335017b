#include "account/outcomes/allocations.h"

#include <fmt/core.h>

#include <set>
#include <tuple>

#include "base/core/spelling.h"

namespace gputally::outcomes {
namespace {

using opencost::Allocation;

records::Labels keyed(const Allocation::Labels& labels) {
  records::Labels result;
  for (const auto& [name, value] : labels) {
    result.emplace(records::label_key(name), value);
  }
  return result;
}

Money during(Money amount, Duration part, Interval whole) {
  const Fine fine = amount.nanos * billing::kFinePerNano;
  return {part_of(fine, part.count(), whole.length().count()) / billing::kFinePerNano};
}

class Joiner {
 public:
  Joiner(Interval window, Infrastructure& into) : window_(window), into_(&into) {}

  void add(const Allocation& allocation) {
    const Interval inside = allocation.interval.clipped(window_);
    const Duration length = std::max(inside.length(), Duration{});
    const opencost::Costs& costs = allocation.costs;
    for (const Money all : {costs.cpu, costs.memory, costs.storage, costs.network, costs.shared}) {
      summary_.outside_window.nanos += all.nanos - during(all, length, allocation.interval).nanos;
    }
    if (inside.empty()) return;
    ++summary_.allocations;
    summary_.gpu_left_out.nanos += during(costs.gpu, length, allocation.interval).nanos;

    if (allocation.idle || allocation.name_space.empty()) {
      Cost& line = allocation.idle ? into_->idle["(idle CPU and memory)"]
                                   : into_->unowned["(unallocated by OpenCost)"];
      line.other += count(allocation, inside, clipped(covered_times(allocation, nullptr), inside));
      return;
    }
    Workload& workload = workload_of(allocation);
    const Intervals covered = clipped(covered_times(allocation, &workload), inside);
    spread(count(allocation, inside, covered), inside, workload);
  }

  void finish() {
    into_->opencost = summary_;
    if (doubtful_.empty()) return;
    into_->warnings.push_back(fmt::format(
        "A GPU price covers whole nodes, and OpenCost does not say on which nodes {} ran. The CPU "
        "and memory of a namespace that held such GPUs are left out, and idle capacity is counted "
        "in full. Give OpenCost's URL, or save its reply by node and pod with idleByNode=true.",
        list_names({doubtful_.begin(), doubtful_.end()})));
  }

 private:
  // The bill knows a pod's topmost owner, such as the CronJob above OpenCost's Job.
  Workload& workload_of(const Allocation& allocation) {
    if (const Workload* known = into_->find_pod(allocation.name_space, allocation.pod)) {
      return into_->workloads()[known->index];
    }
    return into_->workload_of(
        {.name_space = allocation.name_space,
         .name = allocation.pod,
         .workload_name = allocation.controller.empty() ? allocation.pod : allocation.controller,
         .labels = keyed(allocation.labels),
         .namespace_labels = keyed(allocation.namespace_labels)});
  }

  // When a whole-node price had already paid for the allocation's CPU and memory.
  Intervals covered_times(const Allocation& allocation, const Workload* workload) {
    const auto node = into_->nodes.find(allocation.node);
    if (!allocation.node.empty() && node != into_->nodes.end()) return node->second;
    if (workload != nullptr && !workload->name.empty()) return workload->on_whole_nodes;
    if (!allocation.node.empty()) return {};
    Intervals times;
    for (const Workload& other : into_->workloads()) {
      if (workload != nullptr && other.name_space != workload->name_space) continue;
      times.insert(times.end(), other.on_whole_nodes.begin(), other.on_whole_nodes.end());
    }
    if (!times.empty()) doubtful_.insert(allocation.name);
    return workload == nullptr ? Intervals{} : united(std::move(times));
  }

  Fine count(const Allocation& allocation, Interval inside, const Intervals& covered) {
    const opencost::Costs& costs = allocation.costs;
    const Duration uncovered = inside.length() - total_length(covered);
    Money sum;
    const auto take = [&](Money opencost::Costs::* kind, Duration time) {
      const Money taken = during(costs.*kind, time, allocation.interval);
      const Money in_window = during(costs.*kind, inside.length(), allocation.interval);
      (summary_.counted.*kind).nanos += taken.nanos;
      summary_.covered_by_nodes.nanos += in_window.nanos - taken.nanos;
      sum.nanos += taken.nanos;
    };
    take(&opencost::Costs::cpu, uncovered);
    take(&opencost::Costs::memory, uncovered);
    take(&opencost::Costs::storage, inside.length());
    take(&opencost::Costs::network, inside.length());
    take(&opencost::Costs::shared, inside.length());
    return sum.nanos * billing::kFinePerNano;
  }

  void spread(Fine amount, Interval over, Workload& workload) {
    const Duration period = into_->period();
    for (Instant start = floor_to(over.start, period); start < over.end; start += period) {
      const Interval part = over.clipped({start, start + period});
      into_->slot_of(workload, start).cost.other +=
          slice_of(amount, (part.start - over.start).count(), (part.end - over.start).count(),
                   over.length().count());
    }
  }

  Interval window_;
  Infrastructure* into_;
  OpenCostSummary summary_;
  std::set<std::string> doubtful_;
};

}  // namespace

void add_allocations(const std::vector<Allocation>& allocations, Interval window,
                     Infrastructure& into) {
  Joiner joiner(window, into);
  std::set<std::tuple<std::string_view, std::string_view, Interval>> seen;
  for (const Allocation& allocation : allocations) {
    if (!into.admits(allocation.name_space)) continue;
    if (seen.emplace(allocation.name, allocation.cluster, allocation.interval).second) {
      joiner.add(allocation);
    }
  }
  joiner.finish();
}

}  // namespace gputally::outcomes
