#include "base/core/gpu_catalogue.h"

#include <algorithm>
#include <vector>

#include "base/core/text.h"

namespace gputally {
namespace {

struct KnownModel {
  std::string_view pattern;
  double memory_mib;
};

// As nvidia-smi reports them. The first match wins, so narrower patterns come first.
constexpr KnownModel kKnownModels[] = {
    {"H100 NVL", 95830},  {"H100", 81559},      {"H200", 143771},     {"B200", 183359},
    {"A100 80GB", 81920}, {"A100", 40960},      {"A30", 24576},       {"A10G", 23028},
    {"A10", 23028},       {"L40S", 46068},      {"L40", 46068},       {"L4", 23034},
    {"T4", 15360},        {"V100 32GB", 32768}, {"V100 16GB", 16384},
};

std::vector<std::string_view> words_of(std::string_view name) {
  return split(name, " -_");
}

// The number before `unit` in one of a profile's parts, such as the 3 of "3g".
std::optional<double> amount_of(std::string_view profile, std::string_view unit) {
  for (const std::string_view part : split(profile, "._+-")) {
    if (!part.ends_with(unit)) continue;
    const auto amount = parse_number(part.substr(0, part.size() - unit.size()));
    if (amount && *amount >= 1 && *amount <= 1024) return amount;
  }
  return std::nullopt;
}

// Each card has two one-slice profiles, the larger with two memory slots.
bool takes_two_slots(double gigabytes, std::string_view model) {
  if (const auto card = model_memory(model)) return gigabytes * kGiB > *card * 3 / 16;
  return gigabytes == 20 || gigabytes == 24 || gigabytes == 35 || gigabytes >= 45;
}

}  // namespace

std::string model_name(std::string_view reported) {
  std::string name;
  for (const std::string_view word : words_of(reported)) {
    if (equal_ignoring_case(word, "MIG") || equal_ignoring_case(word, "SHARED")) break;
    if (!name.empty()) name += ' ';
    name += word;
  }
  return name;
}

bool model_matches(std::string_view pattern, std::string_view model) {
  const std::vector<std::string_view> wanted = words_of(pattern);
  const std::vector<std::string_view> offered = words_of(model);
  const auto is_offered = [&](std::string_view word) {
    return std::ranges::any_of(offered, [&](auto own) { return equal_ignoring_case(own, word); });
  };
  return !wanted.empty() && std::ranges::all_of(wanted, is_offered);
}

std::optional<double> model_memory(std::string_view model) {
  for (const KnownModel& known : kKnownModels) {
    if (model_matches(known.pattern, model)) return known.memory_mib * kMiB;
  }
  return std::nullopt;
}

int MigShape::per_card() const {
  return std::min(card_memory_slots / memory_slots, card_compute_slices / compute_slices);
}

std::optional<MigShape> mig_shape(std::string_view profile, std::string_view model) {
  const std::string lowered = lower_case(profile);
  const auto slices = amount_of(lowered, "g");
  const auto gigabytes = amount_of(lowered, "gb");
  if (!slices || !gigabytes || *slices > 7) return std::nullopt;

  MigShape shape{.compute_slices = static_cast<int>(*slices), .memory_bytes = *gigabytes * kGiB};
  const bool sized_like_an_a30 = *gigabytes == 6 * *slices;
  if (model_matches("A30", model) || model_matches("RTX PRO 6000", model) ||
      (model.empty() && sized_like_an_a30)) {
    if (shape.compute_slices > 4) return std::nullopt;
    shape.card_memory_slots = shape.card_compute_slices = 4;
    shape.memory_slots = shape.compute_slices;
  } else if (shape.compute_slices == 1) {
    shape.memory_slots = takes_two_slots(*gigabytes, model) ? 2 : 1;
  } else if (shape.compute_slices == 2) {
    shape.memory_slots = 2;
  } else {
    shape.memory_slots = shape.compute_slices <= 4 ? 4 : 8;
  }
  return shape;
}

}  // namespace gputally
