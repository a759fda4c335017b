#include "optimise/loadtest/judge.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "optimise/loadtest/engine_metrics.h"
#include "optimise/loadtest/import_formats.h"
#include "optimise/loadtest/reply_meter.h"
#include "optimise/loadtest/tally.h"

namespace gputally::loadtest {
namespace {

using testing::HasSubstr;
using Texts = std::vector<std::string>;

TEST(Objective, IsReadAsPeopleTypeIt) {
  struct Case {
    std::string text;
    std::string name;
    double limit = 0;
  };
  const Case cases[] = {
      {"ttft.p90=200ms", "ttft.p90", 0.2},     {" TTFT.P99.9 <= 1.5 s", "ttft.p99.9", 1.5},
      {"itl_median<7.5ms", "itl.p50", 0.0075}, {"e2e.mean=1m", "latency.mean", 60},
      {"errors=0.5%", "errors", 0.005},        {"errors=0", "errors", 0},
      {"quality>=0.95", "quality", 0.95},
  };
  for (const Case& c : cases) {
    const Objective got = parse_objective(c.text).value();
    EXPECT_EQ(got.name(), c.name) << c.text;
    EXPECT_DOUBLE_EQ(got.limit, c.limit) << c.text;
  }
}

TEST(Objective, IsRefusedWithTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"ttft.p90", "no limit"},           {"ttft.p90=", "no limit"},
      {"speed.p90=1s", "not something"},  {"ttft=1s", "needs a percentile"},
      {"ttft.p101=1s", "a percentile"},   {"ttft.p90=200", "its unit"},
      {"ttft.p90=-1s", "above zero"},     {"errors=1", "% sign"},
      {"quality=101%", "0% to 100%"},     {"errors.p90=1%", "no percentile"},
      {"ttft.p90>200ms", "the wrong way"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(parse_objective(text).error().message, HasSubstr(cause)) << text;
  }
  EXPECT_FALSE(parse_objectives({"ttft.p50=1s", "ttft.median=2s"}));
}

TEST(Judge, NamesWhatAStageMissed) {
  struct Case {
    std::string name;
    Texts objectives;
    Stage stage;
    Texts missed;
  };
  const auto timed = [](Stage stage) {
    stage.timings[Metric::ttft].percentiles = {{50, 0.1}, {99, 0.4}};
    return stage;
  };
  const Stage fine = timed({.completed = 100});
  const Case cases[] = {
      {"the limit itself passes", {"ttft.p99=400ms"}, fine, {}},
      {"a higher percentile settles a lower", {"ttft.p90=500ms"}, fine, {}},
      {"in between is unknown", {"ttft.p90=200ms"}, fine, {"ttft.p90=200ms"}},
      {"no samples is not met", {"itl.p99=1s"}, fine, {"itl.p99=1s"}},
      {"the worst miss is first",
       {"ttft.p99=300ms", "ttft.p50=10ms"},
       fine,
       {"ttft.p50=10ms", "ttft.p99=300ms"}},
      {"errors count unasked", {}, {.completed = 98, .failed = 1, .unfinished = 1}, {"errors=1%"}},
      {"errors may be allowed", {"errors=2%"}, {.completed = 98, .failed = 2}, {}},
      {"a cut is excused unasked", {}, {.completed = 9, .unfinished = 1, .cut_off = 1}, {}},
      {"quality is a floor", {"quality=95%"}, {.completed = 9, .quality = 0.9}, {"quality=95%"}},
      {"behind schedule fails", {}, {.completed = 9, .fell_behind = true}, {kFellBehind}},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(judge(c.stage, parse_objectives(c.objectives).value()).missed, c.missed) << c.name;
  }
}

TEST(Judge, AFullStageOverrulesALuckyScout) {
  const auto stage = [](double rate, bool scout, bool passes) {
    return Stage{.scout = scout,
                 .offered_rate = rate,
                 .achieved_rate = rate,
                 .completed = 1,
                 .queue_grows = !passes};
  };
  EXPECT_EQ(
      conclude({stage(8, true, true), stage(16, true, true), stage(12, false, false)}, {}).best, 0);
  const Conclusion unlucky = conclude({stage(8, true, false), stage(9, false, true)}, {});
  EXPECT_EQ(unlucky.best, 1);
  EXPECT_FALSE(unlucky.binding);
}

// Event N comes N seconds after the request was scheduled.
Outcome measure(const Texts& events, Asked asked = {}) {
  ReplyMeter meter(std::move(asked));
  meter.on_head({.status = 200});
  double age = 0;
  for (const std::string& data : events) {
    meter.on_body("data: " + data + "\n\n", ++age);
  }
  meter.on_end({}, age);
  return meter.take_outcome(age);
}

std::string delta(std::string_view field, std::string_view text) {
  return fmt::format(R"({{"choices":[{{"delta":{{"{}":"{}"}}}}]}})", field, text);
}

TEST(ReplyMeter, ReasoningStopsTheFirstClockAndContentTheSecond) {
  const Outcome got = measure(
      {delta("role", "assistant"), delta("reasoning", "a"), delta("content", "b"), "[DONE]"});
  EXPECT_EQ(got.timings[Metric::ttft], 2);
  EXPECT_EQ(got.timings[Metric::ttfc], 3);
  EXPECT_TRUE(got.tokens_estimated);
}

TEST(ReplyMeter, TokensAreTheServersCountAndGapsAreChunks) {
  const Outcome got = measure({delta("content", "a"), delta("content", "b c d e"),
                               R"({"usage":{"prompt_tokens":9,"completion_tokens":5}})", "[DONE]"});
  EXPECT_EQ(got.gaps, std::vector{1.0});
  EXPECT_EQ(got.timings[Metric::tpot], 0.25);
  EXPECT_FALSE(got.tokens_estimated);
}

TEST(ReplyMeter, ABrokenReplyIsAnErrorAndNoSample) {
  const std::pair<Texts, std::string> cases[] = {
      {{delta("content", ""), "[DONE]"}, "no tokens"},
      {{}, "no tokens"},
      {{delta("content", "a")}, "stopped before its end"},
      {{delta("content", "a"), R"({"error":{"message":"out of memory"}})", "[DONE]"}, "of memory"},
      {{delta("content", "a"), "{", "[DONE]"}, "not a JSON object"},
  };
  for (const auto& [events, cause] : cases) {
    Tally tally({}, 1);
    tally.add(measure(events));
    const Stage stage = tally.stage(1);
    ASSERT_EQ(stage.failed, 1) << cause;
    EXPECT_THAT(stage.causes.begin()->first, HasSubstr(cause));
    EXPECT_FALSE(stage.timings[Metric::ttft].at(50)) << cause;
  }
}

TEST(Tally, GoodputCountsOnlyGoodRepliesInTime) {
  Tally tally(parse_objectives({"ttft.p50=1s"}).value(), 4);
  const Asked asked{.expectation = {.answer = "yes"}};
  tally.add(measure({delta("content", "yes"), "[DONE]"}, asked));
  tally.add(measure({delta("content", "no"), "[DONE]"}, asked));
  tally.add(measure({"{}", delta("content", "yes"), "[DONE]"}, asked));
  tally.add({.kind = Outcome::Kind::failed, .scheduled = -1});
  EXPECT_FALSE(tally.doomed());
  tally.add({.kind = Outcome::Kind::failed});
  EXPECT_TRUE(tally.doomed());
  const Stage stage = tally.stage(2);
  EXPECT_EQ(stage.achieved_rate, 1.5);
  EXPECT_EQ(stage.goodput, 0.5);
  EXPECT_EQ(stage.quality, 2.0 / 3);
}

TEST(Quality, ChecksEachKind) {
  struct Case {
    Expectation expectation;
    std::string good;
    std::string bad;
  };
  const Case cases[] = {
      {{.json = true}, " [1, 2]\n", "{\"a\": NaN}"},
      {{.json = true}, "4", std::string(10'000, '[') + std::string(10'000, ']')},
      {{.keys = {"a", "b.c"}}, R"({"a":null,"b":{"c":1}})", R"({"a":1,"c":1})"},
      {{.pattern = compile_pattern("^\\d+$").value()}, " 42\n", "about 42"},
      {{.answer = "Paris"}, " paris.\n", "Not Paris"},
  };
  for (const Case& c : cases) {
    EXPECT_TRUE(c.expectation.met_by(c.good)) << c.good;
    EXPECT_FALSE(c.expectation.met_by(c.bad)) << c.good;
  }
}

TEST(EngineMetrics, SumsEnginesAndSkipsWhatItCannotRead) {
  EngineMetrics metrics;
  metrics.add(
      "vllm:num_requests_waiting{engine=\"0\"} 1\nvllm:num_requests_waiting{engine=\"1\"} 3\n"
      "vllm:num_preemptions_total 5\nvllm:prompt_tokens_total 9\nvllm:kv_cache_usage_perc{\n");
  metrics.add(
      "vllm:num_requests_waiting 0\nvllm:num_preemptions_total 7 123\n"
      "vllm:prompt_tokens_total 2\nvllm:num_requests_running NaN\n<html>");
  EXPECT_EQ(metrics.record().metrics,
            (std::map<std::string, double>{
                {"waiting_mean", 2}, {"waiting_peak", 4}, {"preemptions", 2}}));
}

TEST(Import, SurvivesAnyValueInAnyField) {
  const Texts forms = {
      R"({"request_throughput":@,"completed":@,"request_rate":@,"p99_ttft_ms":@,"ttfts":[@],"itls":[[@]]})",
      R"({"load_summary":{"achieved_rate":@,"count":@},"successes":{"count":@,"latency":@}})",
      R"({"benchmarks":[{"request_totals":{"successful":@,"incomplete":@},"metrics":{
          "requests_per_second":{"successful":{"mean":@}},"request_latency":{"successful":{"mean":@}}}}]})"};
  for (const std::string& form : forms) {
    for (const std::string& value :
         Texts{"0", "2", "9e14", "-1", "1e300", "NaN", "\"\\\"NaN\"", "[]"}) {
      std::string text;
      for (const char letter : form) {
        text += letter == '@' ? value : std::string(1, letter);
      }
      const auto read = read_results(parse_results(text).value(), {});
      EXPECT_EQ(read && *read, value == "0" || value == "2" || value == "9e14") << text;
    }
  }
}

}  // namespace
}  // namespace gputally::loadtest
