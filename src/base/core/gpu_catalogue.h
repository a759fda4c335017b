#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gputally {

inline constexpr double kMiB = 1024.0 * 1024.0;
inline constexpr double kGiB = 1024.0 * kMiB;

// One spelling for the exporter's "NVIDIA H100 80GB HBM3" and the node label's
// "NVIDIA-H100-80GB-HBM3-SHARED" or "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb".
std::string model_name(std::string_view reported);

// Whether every word of `pattern` is a word of `model`, in any letter case: "H100" and "a100-80gb"
// match what one would expect, and "A10" does not match an A100.
bool model_matches(std::string_view pattern, std::string_view model);

// A card's whole memory in bytes, for models that we know.
std::optional<double> model_memory(std::string_view model);

// The part of a card that a MIG instance takes.
struct MigShape {
  int memory_slots = 0;
  int card_memory_slots = 8;
  int compute_slices = 0;
  int card_compute_slices = 7;
  double memory_bytes = 0;  // As named by the profile, so slightly above the real size.

  // How many such instances fit one card.
  [[nodiscard]] int per_card() const;
  bool operator==(const MigShape&) const = default;
};

// Reads "3g.40gb", "1g.10gb+me", "1c.3g.71gb" and kube-state-metrics' "1g_10gb". The model matters:
// 1g.10gb is an eighth of an 80 GB card and a quarter of a 40 GB one.
std::optional<MigShape> mig_shape(std::string_view profile, std::string_view model);

}  // namespace gputally
