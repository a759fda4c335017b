#include <gmock/gmock.h>

#include "optimise/capacity/growth.h"
#include "optimise/capacity/verdict.h"

namespace gputally::capacity {
namespace {

using Kind = Verdict::Kind;

constexpr Interval kFortnight{Instant{}, Instant{14 * kDay}};

// Weekends are at half the level, and each day adds `rise` to it.
std::vector<std::optional<double>> days_of(int count, double rise) {
  std::vector<std::optional<double>> days;
  days.reserve(count);
  for (int day = 0; day < count; ++day) {
    days.emplace_back((day % 7 < 5 ? 100 : 50) + rise * day);
  }
  return days;
}

TEST(Growth, IsNotKnownFromOneWeek) {
  EXPECT_EQ(measure_growth(days_of(7, 1)).source, Growth::Source::unknown);
}

TEST(Growth, IsNotMadeOfWeekendsOrOneBusyDay) {
  auto days = days_of(16, 0);
  days.back() = 400;
  EXPECT_EQ(measure_growth(days).source, Growth::Source::measured);
  EXPECT_EQ(measure_growth(days).per_month, 0);
}

TEST(Growth, IsAShareOfTodaysDemandWhateverDaysAreMissing) {
  auto days = days_of(28, 1);
  days[3] = days[12] = std::nullopt;
  const double today = (5 * 100 + 2 * 50) / 7.0 + 27;
  EXPECT_NEAR(measure_growth(days).per_month, 730.0 / 24 / today, 1e-9);
}

Pool pool_with(int demand) {
  return {.model = "H100",
          .cards = 16,
          .observed = 1,
          .demand = demand,
          .growth = {.source = Growth::Source::measured}};
}

Pool changed(Pool pool, void (*change)(Pool&)) {
  change(pool);
  return pool;
}

TEST(Verdict, BuysOnlyWhatNoMeasurementCouldSave) {
  struct Case {
    std::string_view name;
    Pool pool;
    Kind kind;
    int cards = 0;
  };
  const Case cases[] = {
      {"a full pool is enough", pool_with(16), Kind::no_need},
      {"a shortage is bought", pool_with(19), Kind::buy, 3},
      {"an untested service may cover it",
       changed(pool_with(19), [](Pool& pool) { pool.services = {{.replicas = 4, .cards = 4}}; }),
       Kind::measure_first},
      {"it keeps one replica",
       changed(pool_with(19), [](Pool& pool) { pool.services = {{.replicas = 2, .cards = 4}}; }),
       Kind::buy, 1},
      {"past jobs may only need staggering",
       changed(pool_with(19), [](Pool& pool) { pool.batch_above_mean = 5; }), Kind::measure_first},
      {"a plan that is not proven may be bettered",
       changed(
           pool_with(12),
           [](Pool& pool) { pool.batch = {.cards_needed = 8, .above_peak = 8, .unproven = 2}; }),
       Kind::buy, 2},
      {"a gap may hide the peak", changed(pool_with(4), [](Pool& pool) { pool.observed = 0.5; }),
       Kind::measure_first},
      {"but it hides no shortage", changed(pool_with(19), [](Pool& pool) { pool.observed = 0.5; }),
       Kind::buy, 3},
  };
  for (Case c : cases) {
    judge(c.pool, {}, kFortnight);
    EXPECT_EQ(c.pool.verdict.kind, c.kind) << c.name;
    EXPECT_EQ(c.pool.verdict.cards, c.cards) << c.name;
  }
}

TEST(Verdict, LastsUntilGrowthTakesTheLastCard) {
  Pool pool = pool_with(8);
  judge(pool, {.growth = 0.25}, kFortnight);
  EXPECT_EQ(pool.verdict.until, kFortnight.end + 4 * kMonth);

  pool = pool_with(8);
  judge(pool, {.horizon = 6 * kMonth, .growth = 0.25}, kFortnight);
  EXPECT_EQ(pool.verdict.cards, 4);
}

TEST(Verdict, LastsNoLongerThanItsHistoryWhereGrowthIsNotKnown) {
  Pool pool = changed(pool_with(8), [](Pool& one) { one.growth = {}; });
  judge(pool, {}, kFortnight);
  EXPECT_EQ(pool.verdict.until, kFortnight.end + 14 * kDay);
}

}  // namespace
}  // namespace gputally::capacity
