#include "optimise/packing/mig.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <map>
#include <numeric>

#include "base/core/text.h"

namespace gputally::packing {
namespace {

constexpr std::string_view kMigModels[] = {"H100", "A100 40GB", "H100 NVL", "H200", "B200", "A30"};

// An instance starts at a multiple of its slots, and its slices must exist from there on: of eight
// slots, the last has none.
bool may_start_at(const MigShape& shape, int start) {
  return start % shape.memory_slots == 0 &&
         start + shape.compute_slices <= shape.card_compute_slices;
}

}  // namespace

bool is_mig_profile(std::string_view profile) {
  const auto shape = mig_shape(profile, "");
  if (!shape || shape->compute_slices == 5 || shape->compute_slices == 6) return false;
  const std::string lowered = lower_case(profile);
  return std::ranges::none_of(split(lowered, "._+-"),
                              [](std::string_view part) { return part.ends_with('c'); });
}

std::optional<MigShape> offered_shape(std::string_view profile, std::string_view model) {
  const auto shape = mig_shape(profile, model);
  const auto card_bytes = model_memory(model);
  if (!shape || !card_bytes) return shape;

  const auto matches = [&](std::string_view known) { return model_matches(known, model); };
  if (!matches("A100") && std::ranges::none_of(kMigModels, matches)) return std::nullopt;
  // A profile's name gives its slots' memory, rounded to the gigabyte.
  const double slots_bytes = *card_bytes * shape->memory_slots / shape->card_memory_slots;
  const bool named_for_this_card = std::abs(shape->memory_bytes / slots_bytes - 1) < 0.05;
  if (!named_for_this_card || shape->card_memory_slots % shape->memory_slots != 0) {
    return std::nullopt;
  }
  return shape;
}

std::string likely_mig_model(const std::vector<std::string>& profiles) {
  std::map<std::string_view, std::size_t> counts;
  for (const std::string& profile : profiles)
    ++counts[profile];
  const auto offered = [&](std::string_view model) {
    std::size_t total = 0;
    for (const auto& [profile, count] : counts) {
      if (offered_shape(profile, model)) total += count;
    }
    return total;
  };
  return std::string(*std::ranges::max_element(kMigModels, {}, offered));
}

// Largest first, each as late as it may start, so that the last slot goes to one that can use it.
std::vector<int> mig_starts(std::span<const MigShape> instances) {
  std::vector<std::size_t> order(instances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) {
    return std::pair(instances[i].memory_slots, instances[i].compute_slices);
  });

  std::vector<int> starts(instances.size());
  unsigned taken = 0;
  for (const std::size_t i : order) {
    const MigShape& shape = instances[i];
    const unsigned slots = (1U << shape.memory_slots) - 1;
    int start = shape.card_memory_slots - shape.memory_slots;
    while (start >= 0 && (!may_start_at(shape, start) || (taken & (slots << start)) != 0))
      --start;
    assert(start >= 0);
    taken |= slots << start;
    starts[i] = start;
  }
  return starts;
}

}  // namespace gputally::packing
