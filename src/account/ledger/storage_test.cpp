#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <limits>
#include <random>
#include <thread>

#include "account/ledger/hour_codec.h"
#include "account/ledger/packing.h"
#include "account/ledger/reader.h"
#include "account/ledger/schema.h"
#include "account/ledger/test_hours.h"
#include "account/ledger/writer.h"
#include "base/core/gpu_catalogue.h"

namespace gputally::ledger::test {
namespace {

using namespace std::string_literals;
using records::Detail;
using records::Period;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

records::Labels odd_labels() {
  return {{"", "no key"}, {"empty", ""}, {"nul\0"s, "a\0b"s}, {"raw", "\xff\xfe'\"\n; é"}};
}

Period varied_hour() {
  Period period = hour(7,
                       {{.holder = "a\0'\xff"s, .until = 3, .labels = odd_labels()},
                        {"unknown", 3, 10},
                        {"free", 10, 60},
                        {"b", 0, 60, "m", "GPU-1"}},
                       {{"w", 5, 50}});
  period.samples_around = 11;
  period.covered = {minutes(0, 3), minutes(10, 60)};
  period.waiting[0].node = "bound";
  period.waiting[0].amount = 0.25;
  period.records[0].amounts[records::Basis::max].millijoules = 7;
  period.records[0].readings[records::Signal::power] = {312.5F, 59 * kMinute};
  return period;
}

HourIds ids_for(const Period& period) {
  HourIds ids{.waiting_pods = std::vector<Id>(period.waiting.size(), 9)};
  for (const records::Record& record : period.records) {
    ids.lines.push_back(1000 - std::ssize(record.minutes[0].values));
  }
  return ids;
}

Period without_minutes(Period period) {
  for (records::Record& record : period.records) {
    record.minutes.clear();
  }
  return period;
}

class Ledger : public testing::Test {
 protected:
  void TearDown() override {
    database_.reset();
    std::filesystem::remove(path_);
  }

  std::vector<Period> read_back() {
    std::vector<Period> periods;
    const auto keep = [&](const Period& period) {
      periods.push_back(period);
      return Result<void>();
    };
    const records::UsageRequest all{.window = minutes(0, 120), .detail = Detail::minutes};
    EXPECT_TRUE(read_usage(*database_, all, "", keep));
    return periods;
  }

  std::string path_ = fmt::format("{}ledger-test-{}.db", testing::TempDir(), getpid());
  std::unique_ptr<sql::Database> database_ =
      std::make_unique<sql::Database>(open_ledger(path_, Access::collect).value());
  Changes changes_;
};

void expect_same(const records::Record& got, const records::Record& want) {
  EXPECT_EQ(got.interval, want.interval);
  EXPECT_EQ(got.amounts, want.amounts);
  EXPECT_EQ(got.readings, want.readings);
  EXPECT_EQ(got.minutes.at(0).values, want.minutes.at(0).values);
  EXPECT_EQ(*got.line->card, *want.line->card);
  EXPECT_EQ(*got.line->node, *want.line->node);
  EXPECT_TRUE(!want.line->pod || *got.line->pod == *want.line->pod);
}

TEST_F(Ledger, GivesBackWhatWasStored) {
  const Period want = varied_hour();
  ASSERT_TRUE(store_hours(*database_, {want}, {}, changes_));
  const Period got = read_back().at(0);
  ASSERT_EQ(summary(got), summary(want));
  EXPECT_EQ(got.covered, want.covered);
  EXPECT_EQ(std::pair(got.samples, got.samples_around),
            std::pair(want.samples, want.samples_around));
  for (std::size_t i = 0; i < want.records.size(); ++i) {
    expect_same(got.records[i], want.records[i]);
  }
  EXPECT_EQ(got.waiting[0].node, "bound");
  EXPECT_EQ(got.waiting[0].resource, "nvidia_com_gpu");
  EXPECT_EQ(got.waiting[0].amount, 0.25);
}

TEST_F(Ledger, StoresNothingOfABatchWithAnHourThatDoesNotAddUp) {
  Period wrong = hour(1, {{.holder = "a", .share = records::kWholeCard / 2}});
  wrong.cluster = "other";
  const Result<void> stored = store_hours(*database_, {varied_hour(), wrong}, {}, changes_);
  ASSERT_FALSE(stored);
  EXPECT_TRUE(stored.error().message.contains("does not add up"));
  EXPECT_TRUE(read_back().empty());
  EXPECT_EQ(changes_.added, 0);
}

TEST_F(Ledger, AnHourThatHasNotEndedDoesNotCountAsRead) {
  const Period period = hour(1, {{"a", 0, 20}});
  ASSERT_TRUE(store_hours(*database_, {period}, {"s", false, kStart + 20 * kMinute}, changes_));
  EXPECT_EQ(progress_of(*database_, "s").value().hours, Intervals{});
  ASSERT_TRUE(store_hours(*database_, {period}, {"s", false, kStart + kHour}, changes_));
  EXPECT_EQ(progress_of(*database_, "s").value().hours, Intervals{period.interval});
}

TEST_F(Ledger, ThreadsOpenTheirOwnAndTakeTurns) {
  constexpr int kThreads = 8;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([this, i] {
      sql::Database own = open_ledger(path_, Access::collect).value();
      Period period = hour(1, {{"a"}});
      period.cluster = std::to_string(i);
      Changes changes;
      EXPECT_TRUE(store_hours(own, {period}, {}, changes));
    });
  }
  threads.clear();
  EXPECT_EQ(read_back().size(), kThreads);
  EXPECT_EQ(database_->integer("SELECT count(*) FROM lines").value(), 1);
}

TEST(Minutes, AreRoundedToTheStepOfTheirSignal) {
  struct Case {
    std::string name;
    float given;
    float want;
  };
  const Case cases[] = {
      {"busy", 0.12345F, 0.123F},
      {"busy", 0, 0},
      {"busy", kNan, kNan},
      {"busy", -0.001F, kNan},
      {"busy", std::numeric_limits<float>::infinity(), kNan},
      {"share", 0.33333F, 0.3333F},
      {"power", 312.6F, 313},
      {"memory_bytes", 80 * kGiB + 100'000, 80 * kGiB},
      {"a signal of tomorrow", 41.5F, 41.5F},
  };
  for (const Case& c : cases) {
    Period period = without_minutes(hour(1, {{"a", 0, 2}, {"b", 2, 60}}));
    Period got = period;
    period.records[0].minutes = {{c.name, {c.given, 0}}};
    ASSERT_TRUE(decode_minutes(encode_minutes(period), got)) << c.name;
    const records::MinuteSignal& signal = got.records[0].minutes.at(0);
    const float value = signal.values.at(0);
    EXPECT_TRUE(std::isnan(c.want) ? std::isnan(value) : value == c.want) << c.name << c.given;
    EXPECT_EQ(signal.name, c.name);
    EXPECT_EQ(signal.values.at(1), 0) << c.name;
    EXPECT_TRUE(got.records[1].minutes.empty()) << c.name;
  }
}

TEST(Minutes, OfAnotherHourAreRefused) {
  Period other = without_minutes(hour(1, {{"a", 0, 20}}));
  EXPECT_FALSE(decode_minutes(encode_minutes(hour(1, {{"a"}})), other));
}

std::string damage(std::string bytes, std::mt19937& random) {
  const std::size_t place = random() % bytes.size();
  const auto noise = static_cast<char>(1 + (random() % 255));
  switch (random() % 4) {
    case 0:
      return bytes.substr(0, place);
    case 1:
      return bytes.insert(place, 1, noise);
    case 2:
      return bytes.erase(place, 1);
    default:
      bytes[place] = static_cast<char>(bytes[place] ^ noise);
      return bytes;
  }
}

// A few bits of a compressed frame mean nothing, so damage there may pass.
TEST(Damage, IsRefusedOrChangesNothing) {
  const Period period = varied_hour();
  const std::string usage = encode_usage(period, ids_for(period));
  const std::string signals = encode_minutes(period);
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    Period got = without_minutes(period);
    if (decode_minutes(damage(signals, random), got)) {
      EXPECT_TRUE(encode_minutes(got) == signals) << "seed " << seed;
    }
    HourIds ids;
    if (decode_usage(damage(usage, random), Detail::minutes, got, ids)) {
      EXPECT_TRUE(encode_usage(got, ids) == usage) << "seed " << seed;
    }
  }
}

TEST(Damage, BeneathTheChecksumNeverGivesMinutesOfTheWrongLength) {
  const Period period = varied_hour();
  std::string bytes;
  ASSERT_TRUE(decompress(encode_minutes(period), bytes));
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    Period got = without_minutes(period);
    if (!decode_minutes(compress(damage(bytes, random)), got)) continue;
    for (const records::Record& record : got.records) {
      for (const records::MinuteSignal& signal : record.minutes) {
        EXPECT_EQ(std::ssize(signal.values), record.interval.length() / kMinute) << seed;
      }
    }
  }
}

TEST(Damage, ToLabelsStaysWithinTheirBytes) {
  const std::string bytes = encode_labels(odd_labels());
  EXPECT_EQ(decode_labels(bytes), odd_labels());
  EXPECT_EQ(decode_labels(bytes.substr(0, bytes.size() - 1)), std::nullopt);
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const std::string damaged = damage(bytes, random);
    const records::Labels labels = decode_labels(damaged).value_or(records::Labels{});
    EXPECT_LE(encode_labels(labels).size(), damaged.size()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gputally::ledger::test
