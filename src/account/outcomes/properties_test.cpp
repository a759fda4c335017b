#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "account/billing/test_usage.h"
#include "account/outcomes/allocations.h"
#include "account/outcomes/analyse.h"
#include "account/outcomes/gpu_costs.h"

namespace gputally::outcomes {
namespace {

using billing::test::must;
using traces::Name;

constexpr int kSeeds = 40;

// Two models have rates, two are served by w0 and w1, and w2 and w3 run traces.
constexpr const char* kConfig = R"(
prices: [{model: H100, per_gpu_hour: 3.3333}, {model: T4, per_node_month: 1234.56}]
token_prices:
  m0: {input: 0.123456789, output: 7, cache_read: 0.01}
  m1: {input: 3, output: 15, tiers: [{above: 5000, input: 6, output: 22}]}
  m2: {served_by: n/w0}
  m3: {served_by: n/w1}
)";

class World {
 public:
  explicit World(int seed) : random_(seed) {
    for (const char* name : {"m0", "m1", "m2", "m3", "w2", "w3", "n", "a", "b", "c"}) {
      activity.names.emplace_back(name);
    }
    activity.origins.push_back({.name_space = 7, .workload = 5});
    activity.origins.push_back({.name_space = 7, .workload = 6});
    for (int i = 0; i < 60; ++i) {
      add_trace();
    }
    for (int i = 0; i < 5; ++i) {
      activity.batch_results.push_back({"f", "n/w4", time(), "", verdict(), 1 + below(40)});
    }
    for (int i = 0; i < 8; ++i) {
      add_use(i);
      add_allocation(i);
    }
  }

  [[nodiscard]] Report report() const {
    const billing::Tariff tariff = billing::test::tariff(kConfig);
    Infrastructure infrastructure;
    GpuCosts costs({.window = window}, tariff, infrastructure);
    for (records::Period& period : billing::test::periods(uses, costs.usage_request())) {
      for (records::Record& record : period.records) {
        name_workload(record);
      }
      must(costs.add(period));
    }
    costs.finish();
    add_allocations(allocations, window, infrastructure);
    token_prices::PriceBook book;
    book.add(must(config::parse(kConfig, "f")).token_prices);
    return must(analyse(activity, book, infrastructure, tariff,
                        {.window = window, .compare_models = true}));
  }

  Interval window = billing::test::hours(30);
  traces::Activity activity;
  std::vector<billing::test::Use> uses;
  std::vector<opencost::Allocation> allocations;

 private:
  static void name_workload(records::Record& record) {
    if (!record.line->pod) return;
    records::Line line = *record.line;
    line.pod =
        std::make_shared<records::Pod>(records::Pod{"n", line.pod->name, "Job", line.pod->name});
    record.line = std::make_shared<records::Line>(line);
  }

  std::uint32_t below(std::int64_t limit) { return random_() % limit; }
  Instant time() { return window.start + Duration{below(window.length().count())}; }
  std::optional<bool> verdict() {
    return below(4) == 0 ? std::nullopt : std::optional(below(2) == 0);
  }

  void add_trace() {
    const Instant start = time();
    const traces::Trace trace{.interval = {start, start + (below(100) * kMinute)},
                              .origin = below(3),
                              .workflow = 8 + below(3),
                              .team = 8 + below(3),
                              .outcome = below(3) == 0 ? 0 : 1 + below(40),
                              .verified = verdict(),
                              .failed = below(8) == 0,
                              .first_step = static_cast<std::uint32_t>(activity.steps.size()),
                              .step_count = below(6)};
    for (std::uint32_t i = 0; i < trace.step_count; ++i) {
      traces::Step step{.interval = {start, start + kSecond},
                        .origin = below(3),
                        .name = 8 + below(3),
                        .kind = traces::StepKind::tool,
                        .failed = below(8) == 0};
      if (below(4) != 0) {
        step.kind = traces::StepKind::model;
        step.model = 1 + below(4);
        step.tokens = {below(5000), below(5000), below(100), below(900)};
      }
      activity.steps.push_back(step);
    }
    activity.traces.push_back(trace);
  }

  void add_use(int i) {
    uses.push_back({.name_space = i == 7 ? "" : "n",
                    .pod = fmt::format("w{}", i),
                    .card = {.uuid = std::to_string(i), .model = i % 2 == 0 ? "H100" : "T4"},
                    .node = {.name = std::to_string(i), .cards = 3},
                    .share = 1 + below(records::kWholeCard)});
  }

  void add_allocation(int i) {
    const Instant start = time();
    allocations.push_back({.name = std::to_string(i),
                           .name_space = "n",
                           .controller = below(4) == 0 ? "" : fmt::format("w{}", below(9)),
                           .idle = below(8) == 0,
                           .interval = {start - kHour, start + (below(600) * kMinute)},
                           .costs = {{below(1e9)}, {below(1e9)}, {below(1e9)}, {below(1e9)}}});
  }

  std::mt19937_64 random_;
};

Cost sum_of(const std::vector<Row>& rows) {
  Cost sum;
  for (const Row& row : rows) {
    sum += row.tally.cost;
  }
  return sum;
}

TEST(Properties, StepsSumToWorkflows) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Report report = World(seed).report();
    for (const Row& workflow : report.workflows) {
      StepRow sum;
      for (const StepRow& step : report.steps) {
        if (step.workflow != workflow.name) continue;
        sum.cost += step.cost;
        sum.tokens += step.tokens;
        sum.lost += step.lost;
      }
      EXPECT_TRUE(sum.cost == workflow.tally.cost) << seed;
      EXPECT_TRUE(sum.tokens == workflow.tally.tokens) << seed;
      EXPECT_TRUE(sum.lost == workflow.tally.failures + workflow.tally.retries) << seed;
    }
  }
}

TEST(Properties, RowsAndIdleAndUnjoinedSumToTheTotal) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Report report = World(seed).report();
    ASSERT_FALSE(report.idle.empty() || report.unjoined.empty()) << seed;
    for (const auto* rows : {&report.workflows, &report.models, &report.teams, &report.days}) {
      Cost sum = sum_of(*rows);
      sum += report.idle;
      sum += report.unjoined;
      EXPECT_TRUE(sum == report.total.cost) << seed;
    }
  }
}

TEST(Properties, TheTotalHoldsTheBillAndOpenCostOnce) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const World world(seed);
    const Report report = world.report();
    const billing::Bill bill = billing::test::bill_of(world.uses, {.window = world.window},
                                                      billing::test::tariff(kConfig));
    EXPECT_TRUE(billing::rounded(report.total.cost.gpu, {}) == bill.total.cost) << seed;

    __int128 given = 0;
    for (const opencost::Allocation& one : world.allocations) {
      given += one.costs.cpu.nanos + one.costs.memory.nanos + one.costs.storage.nanos;
    }
    const __int128 left_out =
        report.opencost->covered_by_nodes.nanos + report.opencost->outside_window.nanos;
    EXPECT_TRUE(report.total.cost.other == (given - left_out) * billing::kFinePerNano) << seed;
  }
}

TEST(Properties, AnOutcomeCountsOnce) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const World world(seed);
    std::map<std::int64_t, bool> verified;
    std::int64_t own_key = 0;
    for (const traces::Trace& trace : world.activity.traces) {
      verified[trace.outcome == 0 ? --own_key : trace.outcome] |= trace.verified == true;
    }
    for (const traces::BatchResult& result : world.activity.batch_results) {
      verified[result.outcome_number] |= result.verified == true;
    }
    const Tally total = world.report().total;
    EXPECT_EQ(total.outcomes, std::ssize(verified)) << seed;
    EXPECT_EQ(total.verified,
              std::ranges::count_if(verified, [](const auto& one) { return one.second; }))
        << seed;
  }
}

// Failures cost more than successes here, which widens the true spread of the ratio.
TEST(Properties, TheIntervalHoldsTheTrueRatioNineteenTimesInTwenty) {
  constexpr int kSamples = 1000;
  std::mt19937_64 random(1);
  const auto uniform = [&] { return static_cast<double>(random() % 1'000'000) / 1e6; };
  for (const auto& [size, rate] :
       {std::pair(5, 0.5), {12, 0.2}, {12, 0.95}, {30, 0.6}, {100, 0.3}}) {
    const double truth = (rate + (2 * (1 - rate))) / rate;
    int held = 0;
    for (int sample = 0; sample < kSamples; ++sample) {
      Tally tally;
      for (int i = 0; i < size; ++i) {
        const bool verified = uniform() < rate;
        const double cost = (verified ? 1 : 2) * (0.25 + (1.5 * uniform()));
        const Attempt attempt{.cost = {static_cast<Fine>(cost * 1e18)}, .verified = verified};
        tally.add(std::array{&attempt});
      }
      const Range range = *cost_per_verified_interval(tally);
      if (range.low <= truth && truth <= range.high.value_or(truth)) ++held;
    }
    EXPECT_GE(held, 925) << size << " outcomes at " << rate;
    EXPECT_LE(held, 995) << size << " outcomes at " << rate;
  }
}

}  // namespace
}  // namespace gputally::outcomes
