#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "optimise/adapters/behaviour.h"
#include "optimise/adapters/decompose.h"
#include "optimise/adapters/rank.h"

namespace gputally::adapters {
namespace {

TEST(Decompose, FindsKnownValuesInEitherShape) {
  for (const auto& [rows, columns] : {std::pair(40, 600), {600, 40}, {3, 5}}) {
    Matrix matrix = Matrix::zeros(rows, columns);
    matrix.row(0)[4] = -2;
    matrix.row(2)[1] = 5;
    Result<Decomposition> found = decompose(**Blas::load(), matrix.view(), 8);
    ASSERT_TRUE(found);
    EXPECT_NEAR(found->spectrum[0], 5, 1e-5);
    EXPECT_NEAR(found->spectrum[1], 2, 1e-5);
    EXPECT_NEAR(found->spectrum[2], 0, 1e-5);
    EXPECT_NEAR(found->factors.left.row(1)[0] * found->factors.right.row(1)[4], -2, 1e-5);
  }
}

TEST(Rank, IsChosenAgainstTheNoise) {
  struct Case {
    std::string_view name;
    std::vector<float> values;
    double rest;  // The norm of what follows the values.
    std::optional<std::size_t> rank;
  };
  // Against rounding noise of norm 10, whose values reach 1.
  const Case cases[] = {
      {"strong directions count", {50, 40, 0.9, 0.9, 0.9}, 9.8, 2},
      {"a weak one counts if it stands clear", {50, 2, 0.9, 0.9, 0.9}, 9.8, 2},
      {"a slope into the noise does not", {50, 1.4, 1.2, 1.1, 1}, 9.5, 1},
      {"a fall within the noise does not", {50, 0.9, 0.3, 0.3, 0.3}, 9.8, 1},
      {"more than noise is left", {50, 40, 2, 2, 2}, 12, std::nullopt},
      {"the rank is above the most", {50, 40, 30, 20, 10}, 9.8, std::nullopt},
  };
  for (const Case& c : cases) {
    const double squares =
        std::inner_product(c.values.begin(), c.values.end(), c.values.begin(), 0.0);
    const Difference difference{
        .change = std::sqrt(squares + c.rest * c.rest), .rounding = 10, .rounding_peak = 1};
    EXPECT_EQ((Spectrum{difference, c.values}.rank(4)), c.rank) << c.name;
  }
}

TEST(Rank, ASearchEndsWhenNoRankCouldFit) {
  const Spectrum spectrum{{.change = 100, .rounding = 1}, {10, 10}};
  EXPECT_FALSE(spectrum.could_fit(2, 99));
  EXPECT_TRUE(spectrum.could_fit(2, 100));
}

TEST(Score, StopsWhereRepliesPart) {
  const Reply reference{{"a", -1}, {"b", -1}, {"c", -1}};
  const Reply listed{{"a", -1.5}, {"x", -0.5, {{"b", -2}}}, {"c", -9}};
  const Reply unlisted{{"x", -0.1, {{"y", -3}, {"z", -4}}}};
  const Score found = score({reference, reference, reference}, {reference, listed, unlisted});
  EXPECT_EQ(found.tokens, 6);
  EXPECT_EQ(found.same_replies, 1);
  EXPECT_DOUBLE_EQ(found.agreement, 4.0 / 6);
  EXPECT_DOUBLE_EQ(found.drift, (0.5 + 1 + 3) / 6);
}

TEST(Score, SilenceDoesNotPass) {
  const Score silent = score({{}}, {{}});
  EXPECT_FALSE(faults_of(silent, silent, {}).empty());
}

}  // namespace
}  // namespace gputally::adapters
