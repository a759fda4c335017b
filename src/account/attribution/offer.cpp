#include "account/attribution/offer.h"

#include <algorithm>
#include <cmath>

#include "base/core/text.h"

namespace gputally::attribution {
namespace {

using records::Basis;
using records::kWholeCard;
using telemetry::GpuResource;

// Above any real node. A larger count is a typing error, and would bill cards that do not exist.
constexpr int kMostCounted = 4096;

int rounded_up(double count) {
  constexpr double kNoise = 1e-9;
  return static_cast<int>(std::min<double>(std::ceil(count - kNoise), kMostCounted));
}

}  // namespace

Offer::Offer(const NodeMoment& node)
    : node_(node), cards_seen_(static_cast<int>(node.cards.size())) {
  model_ = label("nvidia_com_gpu_product");
  for (const CardMoment& card : node.cards) {
    if (!card.model.empty()) model_ = card.model;
  }
  single_ = find_single_shape();

  const int counted = count_label("nvidia_com_gpu_count");
  const int labelled = single_ ? rounded_up(1.0 * counted / single_->per_card()) : counted;
  cards_ = std::max(cards_seen_, labelled);
  if (cards_ == 0) cards_ = cards_by_capacity();
  plain_replicas_ = plain_replicas();
}

std::string_view Offer::label(std::string_view key) const {
  if (node_.listing == nullptr) return {};
  const auto found = node_.listing->labels.find(key);
  return found == node_.listing->labels.end() ? std::string_view{} : found->second;
}

int Offer::count_label(std::string_view key) const {
  const double count = parse_number(label(key)).value_or(0);
  return count >= 1 && count <= kMostCounted ? static_cast<int>(count) : 0;
}

double Offer::capacity(bool renamed) const {
  if (node_.listing == nullptr) return 0;
  const auto found = node_.listing->capacity.find({.renamed = renamed});
  return found == node_.listing->capacity.end() ? 0 : found->second;
}

int Offer::instances_seen(const MigShape& shape) const {
  int seen = 0;
  for (const CardMoment& card : node_.cards) {
    for (const UnitMoment& unit : card.units) {
      if (unit.shape() != nullptr && *unit.shape() == shape) ++seen;
    }
  }
  return seen;
}

// An exporter that misses some cards does not make the instances of the rest shared.
int Offer::likely_instances(const MigShape& shape) const {
  return instances_seen(shape) + std::max(0, cards_ - cards_seen_) * shape.per_card();
}

// The strategy label reads "single" on nodes without MIG too, so it takes instances to be sure.
std::optional<MigShape> Offer::find_single_shape() const {
  const std::string product = lower_case(label("nvidia_com_gpu_product"));
  if (const std::size_t mig = product.find("-mig-"); mig != std::string::npos) {
    return mig_shape(product.substr(mig), model_);
  }
  if (node_.cards.empty() || !std::ranges::all_of(node_.cards, &CardMoment::partitioned)) return {};
  const std::string_view strategy = label("nvidia_com_mig_strategy");
  if (!strategy.empty() && strategy != "single") return {};
  if (node_.listing != nullptr) {
    for (const auto& [resource, amount] : node_.listing->capacity) {
      if (!resource.mig_profile.empty()) return {};
    }
  }
  return *node_.cards.front().units.front().shape();
}

int Offer::cards_by_capacity() const {
  if (node_.listing == nullptr) return 0;
  const double replicas = std::max(1, count_label("nvidia_com_gpu_replicas"));
  const double plain =
      capacity(true) > 0 ? capacity(false) + capacity(true) / replicas : capacity(false) / replicas;
  double by_memory = 0;
  double by_compute = 0;
  for (const auto& [resource, amount] : node_.listing->capacity) {
    const auto shape = mig_shape(resource.mig_profile, model_);
    if (!shape) continue;
    const double instances = amount / mixed_replicas(*shape);
    by_memory += instances * shape->memory_slots / shape->card_memory_slots;
    by_compute += instances * shape->compute_slices / shape->card_compute_slices;
  }
  return rounded_up(plain / (single_ ? single_->per_card() : 1)) +
         rounded_up(std::max(by_memory, by_compute));
}

int Offer::plain_replicas() const {
  if (const int labelled = count_label("nvidia_com_gpu_replicas")) return labelled;
  double units =
      cards_ - static_cast<double>(std::ranges::count_if(node_.cards, &CardMoment::partitioned));
  if (single_) {
    const int counted = count_label("nvidia_com_gpu_count");
    units = counted > 0 ? counted : likely_instances(*single_);
  }
  if (node_.may_have_more_cards && count_label("nvidia_com_gpu_count") == 0) return 1;
  // Where both names are offered, the old one counts the cards that are not shared.
  const bool renamed = capacity(true) > 0;
  if (renamed) units -= capacity(false);
  return units < 1 ? 1 : std::max(1, static_cast<int>(capacity(renamed) / units));
}

int Offer::mixed_replicas(const MigShape& shape) const {
  if (node_.listing == nullptr) return 1;
  double offered = 0;
  int instances = 0;
  for (const auto& [resource, amount] : node_.listing->capacity) {
    if (mig_shape(resource.mig_profile, model_) != shape) continue;
    const std::string prefix = "nvidia_com_mig_" + resource.mig_profile;
    if (const int labelled = count_label(prefix + "_replicas")) return labelled;
    instances += count_label(prefix + "_count");
    offered += amount;
  }
  // Where the node has whole cards too, its gpu.replicas label is about those.
  const int labelled = count_label("nvidia_com_gpu_replicas");
  if (labelled > 1 && capacity(false) + capacity(true) == 0) return labelled;
  if (instances == 0 && instances_seen(shape) > 0) instances = likely_instances(shape);
  return instances == 0 ? 1 : std::max(1, static_cast<int>(offered / instances));
}

std::optional<MigShape> Offer::shape_of(const GpuResource& resource) const {
  return resource.mig_profile.empty() ? single_ : mig_shape(resource.mig_profile, model_);
}

int Offer::replicas(const MigShape* shape) const {
  return shape == nullptr || single_ ? plain_replicas_ : mixed_replicas(*shape);
}

int Offer::replicas(const GpuResource& resource) const {
  if (!resource.mig_profile.empty()) return mixed_replicas(*shape_of(resource));
  return !resource.renamed && capacity(true) > 0 ? 1 : plain_replicas_;
}

std::optional<double> Offer::card_bytes() const {
  const auto mebibytes = parse_number(label("nvidia_com_gpu_memory"));
  if (mebibytes && *mebibytes > 0 && !single_) return *mebibytes * kMiB;
  return model_memory(model_);
}

Shares size_of(const MigShape* shape) {
  if (shape == nullptr) return {{kWholeCard, kWholeCard, kWholeCard}};
  Shares size{};
  size[Basis::memory] = kWholeCard * shape->memory_slots / shape->card_memory_slots;
  size[Basis::slots] = kWholeCard * shape->compute_slices / shape->card_compute_slices;
  size[Basis::max] = std::max(size[Basis::memory], size[Basis::slots]);
  return size;
}

}  // namespace gputally::attribution
