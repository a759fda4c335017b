#include "app/demo/fleet.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <set>

#include "app/demo/cluster.h"
#include "app/demo/scraper.h"
#include "base/config/config.h"
#include "io/prometheus/files.h"

namespace gputally::demo {
namespace {

namespace fs = std::filesystem;
using prometheus::SeriesRef;
using prometheus::Source;
using testing::HasSubstr;

// Every sample, by the name of its series.
using Dump = std::map<std::string, std::vector<std::pair<Instant, double>>>;

std::vector<SeriesRef> fetch(const Source& source, std::string_view metric, Interval range) {
  return source.fetch({{{std::string(metric)}, {}}}, range).value();
}

prometheus::Samples samples_of(const SeriesRef& series, Interval range = kAllTime) {
  prometheus::Samples samples;
  EXPECT_TRUE(series->read(range, samples));
  return samples;
}

void append(Dump& dump, const SeriesRef& series, Interval range) {
  const prometheus::Samples samples = samples_of(series, range);
  auto& points = dump[series->name().to_string()];
  for (std::size_t i = 0; i < samples.times.size(); ++i) {
    points.emplace_back(samples.times[i], samples.values[i]);
  }
}

Dump dump_of(const Source& source, const std::vector<Interval>& ranges) {
  Dump dump;
  for (const auto& metrics :
       {exporter_metrics(), KubeState::metrics(), engine_metrics(), {kSimulatedMetric}}) {
    const prometheus::Selector selector{{metrics.begin(), metrics.end()}, {}};
    for (const Interval range : ranges) {
      const std::vector<SeriesRef> fetched = source.fetch({selector}, range).value();
      for (const SeriesRef& series : fetched) {
        append(dump, series, range);
      }
    }
  }
  return dump;
}

Interval hours(int from, int to) {
  return {window().start + from * kHour, window().start + to * kHour};
}

std::unique_ptr<Source> small_uniform_fleet() {
  return uniform_fleet({.cards = 21, .window = window(), .scrape = 5 * kMinute});
}

class Folder {
 public:
  Folder() : path_(testing::TempDir() + "demo-XXXXXX") { EXPECT_TRUE(mkdtemp(path_.data())); }
  ~Folder() { fs::remove_all(path_); }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

TEST(Fleets, GiveTheSameSamplesHoweverTheRangeIsCut) {
  const Interval range = hours(79, 87);
  const Instant on_a_scrape = range.start + 2 * kHour;
  const Instant between_scrapes = range.start + 5 * kHour + Duration{7};
  for (const auto make : {fleet, small_uniform_fleet}) {
    const Dump whole = dump_of(*make(), {range});
    const Dump cut = dump_of(
        *make(),
        {{range.start, on_a_scrape}, {on_a_scrape, between_scrapes}, {between_scrapes, range.end}});
    EXPECT_GT(whole.size(), 200U);
    EXPECT_TRUE(whole == cut);
  }
}

TEST(Fleets, ReturnEachSeriesOnceForRepeatedNamesInAnyCase) {
  const auto source = fleet();
  const std::vector<SeriesRef> repeated =
      source->fetch({{{"KUBE_POD_INFO"}, {}}, {{"Kube_Pod_Info"}, {}}}, window()).value();
  std::set<prometheus::SeriesName> names;
  for (const SeriesRef& series : repeated) {
    names.insert(series->name());
  }
  EXPECT_EQ(names.size(), repeated.size());
  EXPECT_EQ(names.size(), fetch(*source, "kube_pod_info", window()).size());
}

TEST(Fleets, NeverUseMoreMemoryThanACardHas) {
  for (const auto make : {fleet, small_uniform_fleet}) {
    for (const SeriesRef& series : fetch(*make(), "DCGM_FI_DEV_FB_FREE", window())) {
      EXPECT_GE(std::ranges::min(samples_of(series).values), 0) << series->name().to_string();
    }
  }
}

TEST(Story, NeverGivesOneReplicaToTwoPods) {
  const Cluster cluster = story();
  for (int index = 0; index < cluster.node_count; ++index) {
    const Node node = cluster.node(index, kAllTime);
    std::map<std::pair<int, int>, std::vector<Interval>> turns;
    for (const Pod& pod : node.pods) {
      EXPECT_LT(pod.replica, node.replicas) << pod.name;
      EXPECT_EQ(pod.held.clipped(node.life), pod.held) << pod.name;
      for (const int device : pod.devices) {
        turns[{device, pod.replica}].push_back(pod.held);
      }
    }
    for (const auto& [seat, held] : turns) {
      EXPECT_EQ(total_length(held), total_length(united(held))) << node.name << " " << seat.first;
    }
  }
}

TEST(Story, HasAValidConfiguration) {
  const auto parsed = config::parse(config_text(), "gputally.yaml");
  ASSERT_TRUE(parsed) << parsed.error().message;
  EXPECT_FALSE(parsed->prices.empty());
  EXPECT_FALSE(parsed->teams.empty());
}

// The requests a second that each workload of a team answered between each two scrapes.
std::map<std::string, std::vector<double>> rates_of(const Source& source, std::string_view team) {
  std::map<std::string, std::vector<double>> rates;
  for (const SeriesRef& series : fetch(source, "vllm:request_success_total", kAllTime)) {
    if (series->name().label("namespace") != team) continue;
    const std::vector<double> counts = samples_of(series).values;
    EXPECT_TRUE(std::ranges::is_sorted(counts));
    std::vector<double>& rate = rates[std::string(series->name().label("model_name"))];
    rate.resize(counts.size() - 1);
    for (std::size_t i = 0; i < rate.size(); ++i) {
      rate[i] += (counts[i + 1] - counts[i]) / 300;
    }
  }
  return rates;
}

constexpr std::size_t kScrapesADay = 288;

// Each time of day counts by its median, which leaves out the bursts.
double usual_peak(const std::vector<double>& rate) {
  double peak = 0;
  for (std::size_t time = 0; time < kScrapesADay; ++time) {
    std::vector<double> days;
    for (std::size_t i = time; i < rate.size(); i += kScrapesADay) {
      days.push_back(rate[i]);
    }
    std::ranges::sort(days);
    peak = std::max(peak, days[days.size() / 2]);
  }
  return peak;
}

TEST(FineTunes, HaveTheStatedMeansPeaksAndBursts) {
  struct Group {
    const char* team;
    int cards;
    double load;
    double daily_peak;
  };
  const Group groups[] = {{"support", 24, 0.8, 1},
                          {"legal", 16, 0.04, 3},
                          {"finance", 12, 0.02, 3},
                          {"marketing", 12, 0.12, 3}};
  const auto source = fine_tunes().fleet();
  EXPECT_EQ(fetch(*source, "DCGM_FI_DEV_GPU_UTIL", kAllTime).size(), 64U);
  for (const Group& group : groups) {
    const auto rates = rates_of(*source, group.team);
    EXPECT_EQ(rates.size(), 3U) << group.team;
    double sum_of_means = 0;
    for (const auto& [name, rate] : rates) {
      ASSERT_EQ(rate.size(), 14 * kScrapesADay) << name;
      const double mean = std::reduce(rate.begin(), rate.end()) / (14 * kScrapesADay);
      sum_of_means += mean;
      EXPECT_NEAR(usual_peak(rate) / mean / group.daily_peak, 1, 0.05) << name;
      EXPECT_EQ(std::ranges::max(rate) > 1.3 * group.daily_peak * mean, group.daily_peak > 1)
          << name;
    }
    EXPECT_NEAR(sum_of_means / (10 * group.cards * group.load), 1, 0.01) << group.team;
  }
  EXPECT_EQ(config::parse(fine_tunes().config_text, "gputally.yaml").value().models.size(), 12U);
}

TEST(Engines, NeverFillTheirCache) {
  for (const Scenario& scenario : {company(), fine_tunes()}) {
    for (const SeriesRef& series : fetch(*scenario.fleet(), "vllm:kv_cache_usage_perc", kAllTime)) {
      EXPECT_LT(std::ranges::max(samples_of(series).values), 1) << series->name().to_string();
    }
  }
}

TEST(UniformFleet, ReportsEachCardOnceAScrapeAndFourFifthsAsHeld) {
  const auto source = uniform_fleet({.cards = 803, .window = window(), .scrape = kHour});
  std::map<std::string, std::size_t> scrapes_of_card;
  double held = 0;
  for (const SeriesRef& series : fetch(*source, "DCGM_FI_DEV_GPU_UTIL", window())) {
    const std::size_t count = samples_of(series).times.size();
    scrapes_of_card[std::string(series->name().label("UUID"))] += count;
    if (!series->name().label("pod").empty()) held += static_cast<double>(count);
  }
  EXPECT_EQ(scrapes_of_card.size(), 803U);
  for (const auto& [card, scrapes] : scrapes_of_card) {
    EXPECT_EQ(scrapes, 168U) << card;
  }
  EXPECT_NEAR(held / (803 * 168), 0.8, 0.04);
}

TEST(WriteOpenMetrics, ReadsBackAsTheSameSamples) {
  const Folder folder;
  const Interval range = hours(61, 63);
  for (const char* name : {"/plain.om", "/packed.om.gz"}) {
    const std::string path = folder.path() + name;
    ASSERT_TRUE(write_openmetrics(*fleet(), range, path)) << name;
    const auto saved = prometheus::read_files({path}, {.wanted = [](auto) { return true; }});
    ASSERT_TRUE(saved) << saved.error().message;
    Dump read_back;
    for (const SeriesRef& series : saved->series) {
      append(read_back, series, kAllTime);
    }
    EXPECT_TRUE(read_back == dump_of(*fleet(), {range})) << name;
  }
}

TEST(WriteOpenMetrics, ReportsAFullDisk) {
  const auto written = write_openmetrics(*fleet(), hours(0, 1), "/dev/full");
  ASSERT_FALSE(written);
  EXPECT_THAT(written.error().message, HasSubstr("/dev/full: No space left"));
}

TEST(Write, KeepsAFileThatDiffersAndLeavesNothingBehind) {
  const Folder folder;
  const std::string theirs = folder.path() + "/gputally.yaml";
  std::ofstream(theirs) << "currency: EUR\n";

  const auto written = write(folder.path());
  ASSERT_FALSE(written);
  EXPECT_THAT(written.error().message, HasSubstr(theirs));
  EXPECT_EQ(fs::file_size(theirs), 14U);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace gputally::demo
