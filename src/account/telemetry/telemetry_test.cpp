#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "account/telemetry/card_series.h"
#include "account/telemetry/metrics.h"
#include "account/telemetry/standing.h"
#include "base/core/gpu_catalogue.h"

namespace gputally::telemetry {
namespace {

Instant second(int count) {
  return Instant{} + count * kSecond;
}

TEST(Standing, EndsAtTheNextScrapeOrAfterOneUsualInterval) {
  struct Case {
    std::string_view name;
    std::vector<int> seconds;
    std::vector<std::pair<int, int>> want;
  };
  const Case cases[] = {
      {"a lone sample stands for a minute", {0}, {{0, 60}}},
      {"five minutes are always bridged", {0, 15, 30, 330, 345}, {{0, 360}}},
      {"more is a gap", {0, 15, 30, 331, 346}, {{0, 45}, {331, 361}}},
      {"three usual intervals are bridged", {0, 600, 1200, 3000, 3600}, {{0, 4200}}},
      {"intervals over two hours are not usual", {0, 7300}, {{0, 60}, {7300, 7360}}},
  };
  for (const Case& c : cases) {
    prometheus::Samples samples;
    for (const int time : c.seconds) {
      samples.times.push_back(second(time));
      samples.values.push_back(1);
    }
    Intervals want;
    for (const auto& [start, end] : c.want) {
      want.push_back({second(start), second(end)});
    }
    EXPECT_EQ(extent_of(standing(samples, samples.times)), want) << c.name;
  }
}

TEST(CardMetric, ConvertsUnitsAndNeverClamps) {
  struct Case {
    std::string_view metric;
    double raw;
    double want;
  };
  const Case cases[] = {
      {"DCGM_FI_DEV_GPU_UTIL", 100, 1},
      {"dcgm_fi_dev_gpu_util", 50, 0.5},
      {"DCGM_FI_DEV_GPU_UTIL", 101, kUnknown},
      {"DCGM_FI_DEV_GPU_UTIL", -3, kUnknown},
      {"DCGM_FI_DEV_GPU_UTIL", std::numeric_limits<double>::quiet_NaN(), kUnknown},
      {"DCGM_FI_DEV_GPU_UTIL_RATIO", 50, kUnknown},
      {"DCGM_FI_DEV_FB_USED", 1024, kGiB},
      {"DCGM_FI_DEV_FB_USED", 9223372036854775794.0, kUnknown},
      {"DCGM_FI_DEV_FB_USED_BYTES", 2147483634, kUnknown},
      {"DCGM_FI_DEV_FB_USED_BYTES", 2 * kGiB, 2 * kGiB},
      {"DCGM_FI_DEV_POWER_USAGE", 140737488355330, kUnknown},
  };
  for (Case c : cases) {
    card_metric(c.metric)->clean({&c.raw, 1});
    EXPECT_EQ(c.raw, c.want) << c.metric;
  }
}

TEST(GpuResource, IsOnlyWhatStandsForCards) {
  for (const char* name : {"nvidia_com_gpu", "nvidia_com_gpu_shared", "nvidia_com_mig_1g_10gb_me",
                           "nvidia_com_mig_3g_40gb_shared"}) {
    EXPECT_EQ(GpuResource::parse(name).value().name(), name);
  }
  for (const char* name : {"cpu", "nvidia_com_gpumem", "nvidia_com_hostdev", "nvidia_com_mig_x"}) {
    EXPECT_FALSE(GpuResource::parse(name).has_value()) << name;
  }
}

TEST(CardSeries, OfNoCardIsRefusedByName) {
  const auto summed = prometheus::make_series({"DCGM_FI_DEV_GPU_UTIL", {{"pod", "a"}}}, {});
  const auto described = describe_card_series({summed});
  ASSERT_FALSE(described.has_value());
  EXPECT_THAT(described.error().message, testing::HasSubstr("DCGM_FI_DEV_GPU_UTIL{pod=\"a\"}"));
}

}  // namespace
}  // namespace gputally::telemetry
