#pragma once

#include <optional>
#include <string_view>

#include "account/attribution/moment.h"

namespace gputally::attribution {

// How a node's labels and capacity turn into cards, and its resources into shares of a card.
class Offer {
 public:
  // Of a node whose cards are so far only those that have been seen.
  explicit Offer(const NodeMoment& node);

  // The cards seen, or what labels or capacity say if that is more.
  [[nodiscard]] int cards() const { return cards_; }
  [[nodiscard]] std::string_view model() const { return model_; }

  // The profile that a resource stands for, or none for a whole card.
  [[nodiscard]] std::optional<MigShape> shape_of(const telemetry::GpuResource& resource) const;

  // Into how many replicas the node cuts each whole card (null) or each such instance.
  [[nodiscard]] int replicas(const MigShape* shape) const;
  // The same for what a resource stands for; 1 for the whole cards of a node that shares only some.
  [[nodiscard]] int replicas(const telemetry::GpuResource& resource) const;

  // The memory of one card by the node's label or model, for cards that do not report it.
  [[nodiscard]] std::optional<double> card_bytes() const;

 private:
  [[nodiscard]] std::string_view label(std::string_view key) const;
  [[nodiscard]] int count_label(std::string_view key) const;
  [[nodiscard]] double capacity(bool renamed) const;
  [[nodiscard]] int instances_seen(const MigShape& shape) const;
  [[nodiscard]] int likely_instances(const MigShape& shape) const;
  [[nodiscard]] std::optional<MigShape> find_single_shape() const;
  [[nodiscard]] int cards_by_capacity() const;
  [[nodiscard]] int plain_replicas() const;
  [[nodiscard]] int mixed_replicas(const MigShape& shape) const;

  const NodeMoment& node_;
  int cards_seen_;
  std::string_view model_;
  // Under MIG's single strategy nvidia.com/gpu, and the labels about it, mean instances of this.
  std::optional<MigShape> single_;
  int cards_ = 0;
  int plain_replicas_ = 1;
};

// The part of a card that a whole card (null) or MIG instance is.
Shares size_of(const MigShape* shape);

}  // namespace gputally::attribution
