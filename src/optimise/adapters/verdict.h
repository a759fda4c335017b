#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "optimise/adapters/analysis.h"
#include "optimise/adapters/engines.h"

namespace gputally::adapters {

enum class Verdict : std::uint8_t { low_rank, not_low_rank, identical };

// What becomes of a tensor.
enum class Fate : std::uint8_t {
  unchanged,
  factored,
  truncated,  // Factored, with more than noise left over.
  whole,      // Carried as it is.
  dropped,    // Changed, and not in the adapter.
};

std::string_view name_of(Verdict verdict);
std::string_view name_of(Fate fate);

// Sizes are Frobenius norms, and unknown where the shapes differ.
struct Outcome {
  std::string name;
  Fate fate = Fate::unchanged;
  std::optional<std::size_t> rank;  // Its own; for a truncated one, the highest that was tried.
  std::optional<double> change;
  std::optional<double> residual;
  std::optional<double> noise_floor;

  [[nodiscard]] bool is_factored() const {
    return fate == Fate::factored || fate == Fate::truncated;
  }
};

struct Decision {
  Verdict verdict = Verdict::identical;
  std::size_t rank = 0;
  std::vector<Outcome> tensors;      // One for each pair.
  std::vector<std::string> reasons;  // Why it is not low-rank.
  std::set<Feature> features;

  // Of all tensors together.
  [[nodiscard]] double total(std::optional<double> Outcome::* size) const;
  [[nodiscard]] std::size_t count(Fate fate) const;
};

// Whether all of `engines` would use LoRA factors of this tensor.
bool factors_would_load(const Pair& pair, const std::set<Engine>& engines);

// A tensor is carried only in a form that all of `engines` load.
Decision decide(const std::vector<Pair>& pairs, const std::vector<Spectrum>& spectra,
                const RankSearch& search, const std::set<Engine>& engines);

}  // namespace gputally::adapters
