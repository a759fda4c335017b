#include "optimise/adapters/analysis.h"

#include <algorithm>
#include <cmath>

#include "optimise/adapters/decompose.h"

namespace gputally::adapters {
namespace {

constexpr std::size_t kFirstRank = 16;
constexpr std::size_t kRankGrowth = 4;
// Directions beyond those wanted, which take up the method's error.
constexpr std::size_t kSpare = 16;

// Training, however long, leaves a large matrix pointing roughly the same way.
bool is_unrelated(const Pair& pair, const Difference& difference) {
  constexpr std::uint64_t kLeastValues = 4096;
  constexpr double kLeastCosine = 0.1;
  const double squares = std::pow(difference.base_size, 2) + std::pow(difference.tuned_size, 2);
  const double product = (squares - std::pow(difference.change, 2)) / 2;
  return pair.role == Role::linear && tensors::count_of(pair.base.shape) >= kLeastValues &&
         product < kLeastCosine * difference.base_size * difference.tuned_size;
}

}  // namespace

Result<Difference> compare(const Pair& pair, Scratch& scratch, MatrixView& held) {
  if (!pair.same_shape()) {
    const Difference base = TRY(subtract(pair.base, pair.base));
    const Difference tuned = TRY(subtract(pair.tuned, pair.tuned));
    return Difference{.base_digest = base.base_digest, .tuned_digest = tuned.base_digest};
  }
  held =
      pair.may_be_factored() ? scratch.hold(pair.base.shape[0], pair.base.shape[1]) : MatrixView();
  Difference difference = TRY(subtract(pair.base, pair.tuned, held));
  if (difference.change == 0 || !is_unrelated(pair, difference)) return difference;
  return bad_input(
      pair.tuned.place() + " has nothing in common with the base's, so this is the wrong base",
      "`gputally adapter inspect TUNED --candidate DIR` tells which model is the base.");
}

Result<Analysis> analyse(const Pair& pair, const RankSearch& search, Scratch& scratch) {
  MatrixView change;
  Analysis analysis;
  Spectrum& spectrum = analysis.spectrum;
  spectrum.difference = TRY(compare(pair, scratch, change));
  if (spectrum.difference.change == 0 || !pair.may_be_factored()) return analysis;

  const Blas& blas = *TRY(Blas::load());
  const std::size_t most = std::min({search.most, change.rows, change.columns});
  std::size_t known = search.fixed ? most : std::min(kFirstRank, most);
  while (true) {
    analysis.factors = {};
    Decomposition found = TRY(decompose(blas, change, known + kSpare));
    spectrum.values = std::move(found.spectrum);
    analysis.factors = std::move(found.factors);
    if (known == most) break;
    if (spectrum.rank(most) <= known && spectrum.fits(known)) break;
    const bool hopeless = !spectrum.could_fit(known, most);
    if (hopeless && !search.lossy) break;
    known = hopeless ? most : std::min(known * kRankGrowth, most);
  }
  return analysis;
}

}  // namespace gputally::adapters
