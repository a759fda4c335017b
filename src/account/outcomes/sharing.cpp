#include "account/outcomes/sharing.h"

#include <algorithm>

namespace gputally::outcomes {

Sharing::Sharing(const Infrastructure& infrastructure)
    : period_(infrastructure.period()), pools_(infrastructure.workloads().size()) {}

void Sharing::offer(const Workload& workload, Role role) {
  Pool& pool = pools_[workload.index];
  pool.role = std::min(pool.role, role);
  pool.claims.resize(workload.slots.size());
}

// Claims each slot that starts within `starts`.
template <class Weigh>
Sharing::Share Sharing::claim(const Workload& workload, Role role, Interval starts, Weigh weigh) {
  Share share;
  Pool& pool = pools_[workload.index];
  if (pool.role != role) return share;
  const std::vector<Slot>& slots = workload.slots;
  auto slot = std::ranges::lower_bound(slots, starts.start, {}, &Slot::start);
  for (; slot != slots.end() && slot->start < starts.end; ++slot) {
    share.found = true;
    share.held_gpus = share.held_gpus || slot->held_gpus;
    Claims& claims = pool.claims[static_cast<std::size_t>(slot - slots.begin())];
    const std::int64_t weight = weigh(*slot);
    if (!taking_) {
      claims.weight += weight;
    } else if (weight > 0) {
      const __int128 from = claims.taken;
      claims.taken += weight;
      share.cost += {.gpu = slice_of(slot->cost.gpu, from, claims.taken, claims.weight),
                     .other = slice_of(slot->cost.other, from, claims.taken, claims.weight),
                     .unpriced = slot->cost.unpriced};
    }
  }
  return share;
}

Sharing::Share Sharing::claim_at(const Workload& workload, Role role, Instant time,
                                 std::int64_t weight) {
  const Instant start = floor_to(time, period_);
  return claim(workload, role, {start, start + period_}, [&](const Slot&) { return weight; });
}

Sharing::Share Sharing::claim_during(const Workload& workload, Role role, Interval interval) {
  interval.end = std::max(interval.end, interval.start + Duration{1});
  const Interval starts{floor_to(interval.start, period_), interval.end};
  return claim(workload, role, starts, [&](const Slot& slot) {
    return interval.clipped({slot.start, slot.start + period_}).length().count();
  });
}

Sharing::Share Sharing::claim_since(const Workload& workload, Role role, Instant previous,
                                    Instant time) {
  const Interval starts{floor_to(previous, period_) + period_, floor_to(time, period_) + period_};
  return claim(workload, role, starts, [](const Slot&) { return 1; });
}

Sharing::Unclaimed Sharing::unclaimed(const Workload& workload) const {
  const Pool& pool = pools_[workload.index];
  Unclaimed left;
  for (std::size_t i = 0; i < workload.slots.size(); ++i) {
    if (pool.role != Role::none && pool.claims[i].weight > 0) continue;
    left.cost += workload.slots[i].cost;
    left.time += period_;
  }
  return left;
}

}  // namespace gputally::outcomes
