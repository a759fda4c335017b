#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/core/bytes.h"
#include "base/core/calendar.h"
#include "base/core/gpu_catalogue.h"
#include "base/core/text.h"

namespace gputally {
namespace {

TEST(Calendar, ReadsTimesAsPeopleTypeThem) {
  const Calendar berlin = Calendar::in_zone("Europe/Berlin").value();
  for (const char* text :
       {"2026-10-15", "2026/10/15", "15.10.2026", "15/10/2026", "10/15/2026", "15 Oct 2026",
        "October 15, 2026", " 2026-10-15 00:00 ", "2026-10-14T22:00:00Z", "2026-10-14 22:00 UTC",
        "2026-10-15T01:00+03:00", "1792015200"}) {
    const Result<Instant> time = berlin.parse_time(text);
    ASSERT_TRUE(time.has_value()) << text;
    EXPECT_EQ(rfc3339(*time), "2026-10-14T22:00:00Z") << text;
  }
}

TEST(Calendar, RefusesWhatIsAmbiguousOrNoDate) {
  EXPECT_THAT(Calendar().parse_time("05/10/2026").error().message, testing::HasSubstr("day/month"));
  for (const char* text :
       {"", "2026-02-30", "yesterday", "20261005", "26-10-05", "99999999999-01-01"}) {
    EXPECT_FALSE(Calendar().parse_time(text).has_value()) << text;
  }
  EXPECT_FALSE(Calendar::in_zone("Mars/Olympus").has_value());
}

TEST(Calendar, MonthsFollowDaylightSaving) {
  const Calendar berlin = Calendar::in_zone("Europe/Berlin").value();
  EXPECT_EQ(berlin.parse_month("2026-10")->length(), 745 * kHour);
  EXPECT_EQ(berlin.parse_month("March 2026")->length(), 743 * kHour);
}

TEST(Durations, AreReadAndWritten) {
  EXPECT_EQ(parse_duration("1h30m"), 90 * kMinute);
  EXPECT_EQ(parse_duration("1.5 Hours"), 90 * kMinute);
  for (const char* text : {"", "7", "-1h", "0s", "1x", "1e99d", "99999y"}) {
    EXPECT_FALSE(parse_duration(text).has_value()) << text;
  }
  EXPECT_EQ(format_duration(26 * kHour + kMinute), "1d 2h");
  EXPECT_EQ(format_duration(45 * kSecond), "45s");
}

TEST(Intervals, UniteAndSubtract) {
  const auto between = [](int start, int end) {
    return Interval{from_unix_ms(start), from_unix_ms(end)};
  };
  const Intervals joined = united({between(5, 9), between(0, 2), between(2, 3), between(4, 4)});
  EXPECT_EQ(joined, (Intervals{between(0, 3), between(5, 9)}));
  EXPECT_EQ(without(joined, {between(1, 6), between(7, 8)}),
            (Intervals{between(0, 1), between(6, 7), between(8, 9)}));
}

TEST(Text, PrintableKeepsLettersAndDropsControls) {
  EXPECT_EQ(printable("größe 模型"), "größe 模型");
  EXPECT_EQ(printable("a\x1b[2J\xff"), "a\uFFFD[2J\uFFFD");
  EXPECT_EQ(printable("\xc2\x9b"), "\uFFFD\uFFFD");
}

TEST(GpuCatalogue, MatchesModelsByWholeWords) {
  EXPECT_EQ(model_name("NVIDIA-H100-80GB-HBM3-MIG-1g.10gb"), "NVIDIA H100 80GB HBM3");
  EXPECT_TRUE(model_matches("a100-80gb", "NVIDIA A100-SXM4-80GB"));
  EXPECT_FALSE(model_matches("A10", "NVIDIA A100-SXM4-80GB"));
  EXPECT_FALSE(model_matches("L4", "NVIDIA L40S"));
}

TEST(GpuCatalogue, SizesMigProfilesByCard) {
  struct Case {
    std::string_view profile;
    std::string_view model;
    int eighths;
    int per_card;
  };
  const Case cases[] = {
      {"1g.10gb", "A100-SXM4-80GB", 1, 7},
      {"1g.10gb", "A100-SXM4-40GB", 2, 4},
      {"1g.10gb+me", "H100", 1, 7},
      {"1g.35gb", "H200", 2, 4},
      {"1g.23gb", "B200", 1, 7},
      {"1g.24gb", "H100 NVL", 2, 4},
      {"1c.3g.71gb", "H200", 4, 2},
      {"4g_40gb", "H100", 4, 1},
      {"7g.80gb", "", 8, 1},
      {"2g.12gb", "A30", 4, 2},
  };
  for (const Case& c : cases) {
    const MigShape shape = mig_shape(c.profile, c.model).value();
    EXPECT_EQ(8 * shape.memory_slots / shape.card_memory_slots, c.eighths) << c.profile;
    EXPECT_EQ(shape.per_card(), c.per_card) << c.profile;
  }
}

TEST(Bytes, AreReadInDecimalAndBinaryUnits) {
  const std::pair<const char*, double> sizes[] = {{"70GB", 70e9},   {" 70 gb ", 70e9},
                                                  {"500M", 500e6},  {"1.5 GiB", 0x1.8p30},
                                                  {"64Gi", 0x1p36}, {"12B", 12}};
  for (const auto& [text, bytes] : sizes) {
    EXPECT_EQ(parse_bytes(text).value_or(0), bytes) << text;
  }
  EXPECT_THAT(parse_bytes("70").error().message, testing::HasSubstr("has no unit"));
  for (const char* text : {"", "GB", "-1GB", "1,5GB", "1.2.3GB", "7 gigs", "9999PB"}) {
    EXPECT_FALSE(parse_bytes(text).has_value()) << text;
  }
}

TEST(Bytes, AreWrittenInTheLargestUnitThatFits) {
  const std::pair<double, const char*> sizes[] = {
      {0, "0 B"}, {70e9, "70 GB"}, {1.54e12, "1.5 TB"}, {141.1e9, "141 GB"}, {999.7e6, "1 GB"}};
  for (const auto& [bytes, text] : sizes) {
    EXPECT_EQ(format_bytes(bytes), text);
  }
}

}  // namespace
}  // namespace gputally
