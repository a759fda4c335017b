#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "account/outcomes/infrastructure.h"

namespace gputally::outcomes {

// What a workload's cost is divided among. Where several apply, the first does.
enum class Role : std::uint8_t { serves_models, runs_traces, runs_batches, none };

// Divides each period of each workload among those who claim it, by weight and without remainder.
// Every claim is made twice, in the same order: first to sum the weights, then to take its share.
class Sharing {
 public:
  explicit Sharing(const Infrastructure& infrastructure);

  // All roles are offered before any claim.
  void offer(const Workload& workload, Role role);
  [[nodiscard]] Role role_of(const Workload& workload) const { return pools_[workload.index].role; }

  void start_taking() { taking_ = true; }

  struct Share {
    Cost cost;
    bool found = false;      // Whether the workload cost anything then,
    bool held_gpus = false;  // and whether it was on the bill.
  };

  // A claim in another role than the workload's finds nothing.
  Share claim_at(const Workload& workload, Role role, Instant time, std::int64_t weight);
  // Weighted by the time that it spends in each period.
  Share claim_during(const Workload& workload, Role role, Interval interval);
  // Equal parts of the periods after `previous` up to that of `time`.
  Share claim_since(const Workload& workload, Role role, Instant previous, Instant time);

  struct Unclaimed {
    Cost cost;
    Duration time{};
  };
  [[nodiscard]] Unclaimed unclaimed(const Workload& workload) const;

 private:
  struct Claims {
    __int128 weight = 0;
    __int128 taken = 0;
  };
  struct Pool {
    Role role = Role::none;
    std::vector<Claims> claims;  // For each slot, once it has a role.
  };

  template <class Weigh>
  Share claim(const Workload& workload, Role role, Interval starts, Weigh weigh);

  Duration period_;
  std::vector<Pool> pools_;
  bool taking_ = false;
};

}  // namespace gputally::outcomes
