#include "account/attribution/split_unit.h"

#include <algorithm>

#include "account/attribution/offer.h"
#include "account/attribution/shares.h"

namespace gputally::attribution {
namespace {

using records::Basis;
using records::Evidence;
using records::Kind;
using records::Rule;
using records::Share;
using telemetry::Claim;

// The shares of one unit, as they are built up.
class Split {
 public:
  Split(std::size_t card, const UnitMoment& unit, const Occupants& occupants,
        std::vector<Part>& parts)
      : blank_{.card = card, .unit = &unit},
        state_(*unit.state),
        size_(size_of(unit.shape())),
        occupants_(occupants),
        parts_(parts),
        first_(parts.size()) {
    for (const Claim& holder : occupants.holders) {
      replicas_held_ += holder.replicas;
      measured_bytes_ += holder.bytes.value_or(0);
    }
    for (const telemetry::Visitor& trespasser : occupants.trespassers) {
      measured_bytes_ += trespasser.bytes;
    }
    replicas_ = std::max(occupants.replicas, replicas_held_);
  }

  void to_nobody() {
    Part& part =
        state_.in_use ? add(Kind::unattributed, Rule::in_use) : add(Kind::free, Rule::no_holder);
    part.grounds.exclusive = true;
    part.shares = size_;
  }

  // It has all of the unit but what trespassers take.
  void to_sole_holder() {
    add_trespassers(true);
    const Shares rest = fit();
    Part& part = add(Kind::held, Rule::sole_holder);
    part.pod = occupants_.holders.front().pod;
    part.grounds.exclusive = occupants_.trespassers.empty();
    part.shares = rest;
  }

  void by_replicas() {
    for (const Claim& holder : occupants_.holders) {
      add_holder(holder, std::nullopt);
    }
    add_rest();
  }

  void by_memory() {
    const std::vector<Claim>& holders = occupants_.holders;
    for (const Claim& holder : holders) {
      add_holder(holder, holder.bytes ? std::optional(pods_share(*holder.bytes)) : std::nullopt);
    }
    add_trespassers(false);
    const telemetry::Memory memory = *state_.own_memory;
    add(Kind::driver, Rule::reserved_memory).shares[Basis::memory] = share_of(memory.reserved);
    // Memory that no measured pod explains may be that of a pod whose own is not known.
    if (std::ranges::all_of(holders, [](const Claim& one) { return one.bytes.has_value(); })) {
      add(Kind::unattributed, Rule::unowned_memory).shares[Basis::memory] =
          share_of(std::max(0.0, memory.used - measured_bytes_));
    }
    add_rest();
  }

 private:
  [[nodiscard]] Share share_of(double bytes) const {
    return part_of(size_[Basis::memory], bytes / occupants_.total_bytes);
  }

  // Pods are scaled down if together they exceed the memory in use.
  [[nodiscard]] Share pods_share(double bytes) const {
    const double used = state_.own_memory->used;
    return share_of(measured_bytes_ > used ? bytes * used / measured_bytes_ : bytes);
  }

  Part& add(Kind kind, Rule rule) {
    const bool by_agent = state_.assigned_by_agent || state_.measured_by_agent;
    Part& part = parts_.emplace_back(blank_);
    part.grounds = {
        .kind = kind, .evidence = by_agent ? Evidence::agent : Evidence::exporter, .rule = rule};
    return part;
  }

  void add_holder(const Claim& holder, std::optional<Share> measured) {
    Part& part = add(Kind::held, measured ? Rule::measured_memory : Rule::replicas);
    part.pod = holder.pod;
    part.grounds.estimated = !measured;
    part.shares[Basis::memory] =
        measured.value_or(size_[Basis::memory] * holder.replicas / replicas_);
    part.shares[Basis::slots] = size_[Basis::slots] * holder.replicas / replicas_;
    part.shares[Basis::max] = std::max(part.shares[Basis::memory], part.shares[Basis::slots]);
  }

  // A trespasser has no replica, so under every basis it goes by its memory. Beside sharers it
  // takes only from what they leave, and so never changes their charge.
  void add_trespassers(bool before_holder) {
    if (occupants_.trespassers.empty()) return;
    const Shares left = before_holder ? size_ : fit();
    const std::size_t first = parts_.size();
    for (const telemetry::Visitor& trespasser : occupants_.trespassers) {
      Part& part = add(Kind::trespass, Rule::trespass);
      part.pod = trespasser.pod;
      part.shares.fill(pods_share(trespasser.bytes));
    }
    for (const Basis basis : records::kBases) {
      fit_within(shares_from(first, basis), left[basis]);
    }
  }

  std::vector<Share*> shares_from(std::size_t first, Basis basis) {
    return shares_of(std::span(parts_).subspan(first), basis, [](const Part&) { return true; });
  }

  // Scales the parts so far down to the unit, and returns what they leave.
  Shares fit() {
    Shares rest = size_;
    if (parts_.size() == first_) return rest;
    for (const Basis basis : records::kBases) {
      rest[basis] = fit_within(shares_from(first_, basis), size_[basis]);
    }
    return rest;
  }

  void add_rest() {
    Shares rest = fit();
    for (const Basis basis : records::kBases) {
      // Equal shares that do not divide evenly leave crumbs, which are nobody's line.
      if (rest[basis] < static_cast<Share>(parts_.size() - first_)) {
        parts_[first_].shares[basis] += std::exchange(rest[basis], 0);
      }
    }
    add(Kind::free, replicas_held_ == replicas_ ? Rule::stranded : Rule::left_over).shares = rest;
  }

  Part blank_;
  const telemetry::UnitState& state_;
  Shares size_;
  const Occupants& occupants_;
  std::vector<Part>& parts_;
  std::size_t first_;
  int replicas_held_ = 0;
  int replicas_ = 1;
  double measured_bytes_ = 0;
};

}  // namespace

void split_unit(std::size_t card, const UnitMoment& unit, const Occupants& occupants,
                std::vector<Part>& parts) {
  Split split(card, unit, occupants, parts);
  if (occupants.holders.empty() && occupants.trespassers.empty()) {
    split.to_nobody();
  } else if (!occupants.holders.empty() && !occupants.shared) {
    split.to_sole_holder();
  } else if (occupants.measured) {
    split.by_memory();
  } else {
    split.by_replicas();
  }
}

}  // namespace gputally::attribution
