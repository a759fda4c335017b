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

std::optional<double> total_bytes(const CardMoment& card, const UnitMoment& unit) {
  if (unit.state->total_bytes) return unit.state->total_bytes;
  return unit.shape() != nullptr ? unit.shape()->memory_bytes : model_memory(card.model);
}

Grounds grounds_without_holder(bool in_use) {
  return {.kind = in_use ? Kind::unattributed : Kind::free,
          .evidence = Evidence::exporter,
          .rule = in_use ? Rule::in_use : Rule::no_holder,
          .exclusive = true};
}

// The shares of a shared unit, as they are built up.
class Split {
 public:
  Split(const Part& blank, std::span<const Claim* const> holders, int replicas,
        std::vector<Part>& parts)
      : blank_(blank),
        size_(size_of(blank.unit->shape())),
        holders_(holders),
        parts_(parts),
        first_(parts.size()) {
    for (const Claim* holder : holders) {
      replicas_held_ += holder->replicas;
    }
    replicas_ = std::max(replicas, replicas_held_);
  }

  void by_replicas() {
    for (const Claim* holder : holders_) {
      add_holder(*holder, Rule::replicas, size_[Basis::memory] * holder->replicas / replicas_);
    }
    add_rest();
  }

  void by_memory(telemetry::Memory memory, double total) {
    double claimed = 0;
    for (const Claim* holder : holders_) {
      claimed += holder->bytes.value_or(0);
    }
    const double scale = claimed > memory.used ? memory.used / claimed : 1;
    const auto share_of = [&](double bytes) {
      return part_of(size_[Basis::memory], bytes / total);
    };
    for (const Claim* holder : holders_) {
      if (holder->bytes) {
        add_holder(*holder, Rule::measured_memory, share_of(*holder->bytes * scale));
      } else {
        add_holder(*holder, Rule::replicas, size_[Basis::memory] * holder->replicas / replicas_);
      }
    }
    add(Kind::driver, Rule::reserved_memory).shares[Basis::memory] = share_of(memory.reserved);
    // Memory that no measured pod explains may be that of a pod whose own is not known.
    if (std::ranges::all_of(holders_, [](const Claim* one) { return one->bytes.has_value(); })) {
      add(Kind::unattributed, Rule::unowned_memory).shares[Basis::memory] =
          share_of(std::max(0.0, memory.used - claimed));
    }
    add_rest();
  }

 private:
  Part& add(Kind kind, Rule rule) {
    Part& part = parts_.emplace_back(blank_);
    part.grounds = {.kind = kind, .evidence = Evidence::exporter, .rule = rule};
    return part;
  }

  void add_holder(const Claim& holder, Rule rule, Share by_memory) {
    Part& part = add(Kind::held, rule);
    part.pod = holder.pod;
    part.grounds.estimated = rule == Rule::replicas;
    part.shares[Basis::memory] = by_memory;
    part.shares[Basis::slots] = size_[Basis::slots] * holder.replicas / replicas_;
    part.shares[Basis::max] = std::max(by_memory, part.shares[Basis::slots]);
  }

  void add_rest() {
    const std::span<Part> taken = std::span(parts_).subspan(first_);
    Shares rest{};
    for (const Basis basis : records::kBases) {
      rest[basis] =
          fit_within(shares_of(taken, basis, [](const Part&) { return true; }), size_[basis]);
      // Equal shares that do not divide evenly leave crumbs, which are nobody's line.
      if (rest[basis] < static_cast<Share>(taken.size())) {
        taken.front().shares[basis] += std::exchange(rest[basis], 0);
      }
    }
    add(Kind::free, replicas_held_ == replicas_ ? Rule::stranded : Rule::left_over).shares = rest;
  }

  Part blank_;
  Shares size_;
  std::span<const Claim* const> holders_;
  std::vector<Part>& parts_;
  std::size_t first_;
  int replicas_held_ = 0;
  int replicas_ = 1;
};

}  // namespace

bool memory_known_per_pod(const CardMoment& card, const UnitMoment& unit) {
  const telemetry::UnitState& state = *unit.state;
  if (!state.own_memory || !total_bytes(card, unit)) return false;
  const auto is_measured = [](const Claim& claim) { return claim.bytes.has_value(); };
  const auto uses_memory = [](const Claim& claim) { return claim.bytes.value_or(0) > 0; };
  // Without the host's PIDs the exporter finds no process, and every pod reads 0.
  if (state.own_memory->used >= kGiB) return std::ranges::any_of(state.claims, uses_memory);
  return std::ranges::any_of(state.claims, is_measured);
}

void split_unit(const NodeMoment& node, std::size_t card, const UnitMoment& unit,
                std::span<const Claim* const> holders, int replicas, bool shared,
                std::vector<Part>& parts) {
  Part whole{.card = card, .unit = &unit, .shares = size_of(unit.shape())};
  if (holders.empty()) {
    whole.grounds = grounds_without_holder(unit.state->in_use);
    parts.push_back(whole);
  } else if (!shared) {
    whole.pod = holders.front()->pod;
    whole.grounds = {.kind = Kind::held,
                     .evidence = Evidence::exporter,
                     .rule = Rule::sole_holder,
                     .exclusive = true};
    parts.push_back(whole);
  } else {
    Split split({.card = card, .unit = &unit}, holders, replicas, parts);
    if (memory_known_per_pod(node.cards[card], unit)) {
      split.by_memory(*unit.state->own_memory, *total_bytes(node.cards[card], unit));
    } else {
      split.by_replicas();
    }
  }
}

}  // namespace gputally::attribution
