#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"
#include "io/prometheus/source.h"

// Simulated fleets, as dcgm-exporter, kube-state-metrics and vLLM would report them. A sample
// depends only on its series and its time, so every run and every way of slicing gives the same
// ones. A fleet is scraped from the start of its window up to and including the end.
namespace gputally::demo {

// Every simulated fleet reports this metric, so that saved copies stay labelled as simulated.
inline constexpr std::string_view kSimulatedMetric = "gputally_simulated";

// The week from Monday 2026-10-05, in UTC.
Interval window();

// One week of a small company's 32 cards, with each kind of sharing, waste and outage.
std::unique_ptr<prometheus::Source> fleet();

// The gputally.yaml that prices that fleet and names its teams.
std::string_view config_text();

struct Scenario {
  struct File {
    std::string name;
    std::string text;
  };

  std::string name;
  Interval window;
  std::string config_text;
  std::unique_ptr<prometheus::Source> (*fleet)() = nullptr;
  std::vector<File> files;  // Any others that it comes with.
};

// The fleet above.
Scenario company();
// Two weeks of 64 H100s that serve 12 fine-tunes of one 70 GB model, most of them quiet.
Scenario fine_tunes();
// September and October 2026 of 14 cards in three pools, with budgets and an invoice.
Scenario month_end();
// Two days of agents on one L4 and two hosted models, with traces.jsonl, outcomes.csv and
// opencost.json.
Scenario agents();

// Saves the fleet as metrics.om.gz, gputally.yaml and its other files, making `dir` if need be. If
// one of them is there with other contents, refuses and changes none.
Result<void> write(const std::string& dir, const Scenario& scenario = company());

struct FleetSize {
  int cards = 64;
  Interval window;
  Duration scrape = kMinute;  // Above zero.
};

// For benchmarks: nodes of eight H100s, four fifths held by the pods of 20 teams, each with a
// namespace and a `team` label. A fetch takes memory only for the series in its range.
std::unique_ptr<prometheus::Source> uniform_fleet(FleetSize size);

// Saves the samples in `range` of every metric that a simulated fleet has, replacing `path`.
// The file is gzipped if its name ends in ".gz".
Result<void> write_openmetrics(const prometheus::Source& source, Interval range,
                               const std::string& path);

}  // namespace gputally::demo
