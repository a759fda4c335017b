#include "account/ledger/merge.h"

#include <gtest/gtest.h>

#include <random>

#include "account/ledger/hour_codec.h"
#include "account/ledger/test_hours.h"

namespace gputally::ledger::test {
namespace {

using records::kWholeCard;
using records::Period;

// Everything that is stored, with the lines spelled out.
std::string contents(const Period& period) {
  const HourIds ids{std::vector<Id>(period.records.size()), std::vector<Id>(period.waiting.size())};
  return summary(period) + encode_usage(period, ids) + encode_minutes(period);
}

Period with_around(Period period, std::int64_t samples) {
  period.samples_around = samples;
  return period;
}

TEST(Merge, KeepsTheSameInEitherOrder) {
  struct Case {
    std::string_view name;
    Period one;
    Period other;
    std::string_view want;
  };
  const Use labelled{.holder = "a", .labels = {{"team", "x"}}};
  const Case cases[] = {
      {"late samples fill a gap", hour(40, {{"a", 0, 20}, {"unknown", 20, 40}, {"a", 40, 60}}),
       hour(60, {{"a", 0, 30}, {"b", 30, 60}}), "n a 0-30, n b 30-60"},
      {"late samples correct a holder", hour(60, {{"free"}}), hour(120, {{"a"}}), "n a 0-60"},
      {"the start of the hour was dropped", hour(60, {{"a"}}), hour(20, {{"a", 40, 60}}),
       "n a 0-60"},
      {"the hours before were dropped", with_around(hour(60, {{"a"}}), 300),
       with_around(hour(60, {{"free"}}), 180), "n a 0-60"},
      {"the pod's labels were dropped", hour(60, {labelled}), hour(60, {{"a"}}), "n a+ 0-60"},
      {"what is known beats a richer unknown", hour(10, {{"a", 20, 30}}),
       hour(40, {{"b", 0, 20}, {"unknown", 20, 40}, {"b", 40, 60}}),
       "n b 0-20, n a 20-30, n unknown 30-40, n b 40-60"},
      {"the hour is split across two files", hour(30, {{"a", 0, 30}}), hour(30, {{"b", 30, 60}}),
       "n a 0-30, n b 30-60"},
      {"two files overlap", hour(40, {{"a", 0, 40}}), hour(30, {{"b", 30, 60}}),
       "n a 0-40, n b 40-60"},
      {"two files hold different nodes", hour(60, {{"a"}}), hour(60, {{"b", 0, 60, "m", "GPU-1"}}),
       "m b 0-60, n a 0-60"},
      {"another node's gap stays", hour(60, {{"a"}}),
       hour(20, {{"b", 0, 20, "m", "GPU-1"}, {"unknown", 20, 60, "m", "GPU-1"}}),
       "m b 0-20, m unknown 20-60, n a 0-60"},
      {"a gap turns out to be a node that left",
       hour(80, {{"a"}, {"b", 0, 20, "m", "GPU-1"}, {"unknown", 20, 60, "m", "GPU-1"}}),
       hour(160, {{"a"}, {"b", 0, 20, "m", "GPU-1"}}), "m b 0-20, n a 0-60"},
      {"a card counts once under two names for its node", hour(60, {{"a", 0, 60, "n.local"}}),
       hour(120, {{"a"}}), "n a 0-60"},
      {"a wait that only the poorer knows stays", hour(120, {{"a"}}),
       hour(60, {{"b", 0, 60, "m", "GPU-1"}}, {{"w"}}), "m b 0-60, n a 0-60, waits w 0-60"},
      {"a wait ends where the pod turns out to hold", hour(60, {{"free"}}, {{"w"}}),
       hour(120, {{"free", 0, 10}, {"w", 10, 60}}, {{"w", 0, 10}}),
       "n free 0-10, n w 10-60, waits w 0-10"},
  };
  for (const Case& c : cases) {
    for (const Period& merged : {merge_hours(c.one, c.other), merge_hours(c.other, c.one)}) {
      EXPECT_EQ(summary(merged), c.want) << c.name;
      EXPECT_EQ(find_imbalance(merged), std::nullopt) << c.name;
    }
  }
}

TEST(Merge, TheFreshReadingWinsATie) {
  EXPECT_EQ(summary(merge_hours(hour(60, {{"a"}}), hour(60, {{"b"}}))), "n b 0-60");
}

TEST(Merge, APieceKeepsItsOwnMinutesAndItsPartOfTheTotals) {
  const Period merged = merge_hours(hour(50, {{"a"}}), hour(57, {{"b", 0, 57}}));
  const records::Record& piece = merged.records.at(1);
  EXPECT_EQ(piece.minutes.at(0).values, (std::vector<float>{57, 58, 59}));
  const records::GpuTime time = records::kGpuHour / 20;
  EXPECT_EQ(piece.amounts[records::Basis::slots], (records::Amounts{time, time / 2, 50}));
  EXPECT_EQ(piece.readings[records::Signal::busy], (records::Reading{0.5F, 3 * kMinute}));
}

// Cards whose sharers come and go, so that cutting them in proportion does not add up by itself.
Period random_hour(std::mt19937& random) {
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  Period period = hour(between(1, 3), {}, {{fmt::format("w{}", between(0, 1)), between(0, 59)}});
  for (const std::string node : {"m", "n"}) {
    if (between(0, 3) == 0) continue;
    const int from = between(0, 28);
    const int change = between(from + 1, 40);
    const int until = between(change + 1, 60);
    const Use sharer{"a", from, change, node, node, kWholeCard / 7 * between(1, 6)};
    const bool observed = between(0, 3) != 0;
    records::Record rest = Use{observed ? "free" : "unknown", from, until, node, node}.record();
    if (observed) {
      period.records.push_back(sharer.record());
      period.covered.push_back(rest.interval);
      for (const records::Basis basis : records::kBases) {
        rest.amounts[basis].time -= period.records.back().amounts[basis].time;
      }
    }
    period.records.push_back(rest);
  }
  period.covered = united(period.covered);
  put_in_order(period);
  return period;
}

TEST(Merge, CardsAddUpAndMergingAgainChangesNothing) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    Period stored = random_hour(random);
    ASSERT_EQ(contents(merge_hours(stored, stored)), contents(stored)) << "seed " << seed;
    for (int round = 0; round < 3; ++round) {
      const Period fresh = random_hour(random);
      stored = merge_hours(stored, fresh);
      ASSERT_EQ(find_imbalance(stored), std::nullopt) << "seed " << seed;
      const Period again = merge_hours(stored, fresh);
      ASSERT_EQ(summary(again), summary(stored)) << "seed " << seed;
      ASSERT_TRUE(contents(again) == contents(stored)) << "seed " << seed;
    }
  }
}

TEST(Balance, NamesTheCardThatDoesNotAddUp) {
  Period period = hour(60, {{"a"}});
  period.records[0].amounts[records::Basis::slots].time /= 2;
  EXPECT_EQ(find_imbalance(period),
            "under the slots basis, card GPU-0 of node n has lines for 0.5 hours of its 1");
}

}  // namespace
}  // namespace gputally::ledger::test
