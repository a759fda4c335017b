#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "account/traces/assemble.h"
#include "account/traces/input.h"

namespace gputally::traces {
namespace {

using records::Tokens;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Result<Activity> read(const std::vector<std::string>& files) {
  Recording recording;
  for (std::string_view rest : files) {
    const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
      const std::size_t count = rest.copy(buffer.data(), buffer.size());
      rest.remove_prefix(count);
      return count;
    };
    TRY(record({"in", rest, bytes}, Calendar(), recording));
  }
  return assemble(std::move(recording));
}

struct Where {
  int id = 1;
  int parent = 0;
  int second = 0;
  int trace = 1;
};

// One line of OTLP, for a span of a second.
std::string span(Where at, std::string_view attributes, std::string_view events = "") {
  return fmt::format(
      R"({{"resourceSpans":[{{"scopeSpans":[{{"spans":[{{"traceId":"{:x}","spanId":"{:x}",)"
      R"("parentSpanId":"{:x}","name":"s{}","startTimeUnixNano":{}e9,"endTimeUnixNano":{}e9,)"
      R"("attributes":{{{}}},"events":[{}]}}]}}]}}]}}{})",
      at.trace, at.id, at.parent, at.id, 1'790'000'000 + at.second, 1'790'000'001 + at.second,
      attributes, events, '\n');
}

std::string usage(std::int64_t input, std::int64_t output, std::string_view more = "") {
  return fmt::format(R"("gen_ai.usage.input_tokens":{},"gen_ai.usage.output_tokens":{}{}{})", input,
                     output, more.empty() ? "" : ",", more);
}

std::string chat(std::int64_t input, std::int64_t output, std::string_view more = R"("x":0)") {
  return usage(input, output, fmt::format(R"("gen_ai.operation.name":"chat",{})", more));
}

std::string evaluation(std::string_view name, std::string_view says, int second = 0) {
  return fmt::format(
      R"({{"timeUnixNano":{}e9,"attributes":{{"gen_ai.evaluation.name":"{}","gen_ai.evaluation.score.{}}}}})",
      1'790'000'000 + second, name, says);
}

Tokens total_of(const Activity& activity) {
  Tokens total;
  for (const Step& step : activity.steps) {
    total += step.tokens;
  }
  return total;
}

const std::string kTool = R"("gen_ai.operation.name":"execute_tool")";
const std::string kAgent = R"("gen_ai.operation.name":"invoke_agent")";
const std::string kReply = R"("gen_ai.response.id":"r1")";

TEST(Tokens, FallInDisjointBuckets) {
  const std::tuple<const char*, std::string, Tokens> cases[] = {
      {"input includes the cache",
       span(
           {},
           usage(
               130213, 1,
               R"("gen_ai.usage.cache_read.input_tokens":128955,"gen_ai.usage.cache_creation.input_tokens":1253)")),
       {5, 128955, 1253, 1}},
      {"a cache larger than the input is extra",
       span(
           {},
           R"("llm.token_count.prompt":4299,"llm.token_count.completion":631,"llm.token_count.prompt_details.cache_read":35574,"llm.token_count.prompt_details.cache_write":17787)"),
       {4299, 35574, 17787, 631}},
      {"the total shows the cache to be extra",
       span({}, usage(100, 10,
                      R"("gen_ai.usage.cache_read_input_tokens":40,"llm.usage.total_tokens":150)")),
       {100, 40, 0, 10}},
      {"reasoning is a part of output",
       span({}, usage(1, 1970, R"("gen_ai.usage.reasoning.output_tokens":956)")),
       {1, 0, 0, 1970, 956}},
      {"the total shows reasoning to be extra",
       span({}, usage(100, 30,
                      R"("gen_ai.usage.reasoning_tokens":20,"gen_ai.usage.total_tokens":150)")),
       {100, 0, 0, 50, 20}},
      {"a remainder is not guessed at",
       span({}, usage(100, 10, R"("llm.usage.total_tokens":500)")),
       {100, 0, 0, 10}},
      {"old and new names are one count",
       span({}, usage(7, 3, R"("gen_ai.usage.prompt_tokens":"7")")),
       {7, 0, 0, 3}},
      {"a later running total replaces an earlier",
       span({}, usage(7, 1) + "," + usage(7, 90)),
       {7, 0, 0, 90}},
      {"an embedding's total is its input",
       span({}, R"("openinference.span.kind":"EMBEDDING","llm.token_count.total":8)"),
       {8}},
      {"Anthropic's own reply leaves the cache out",
       R"({"usage":{"input_tokens":100,"cache_read_input_tokens":40,"output_tokens":1}})",
       {100, 40, 0, 1}},
      {"OpenAI's includes it",
       R"({"usage":{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":40}}})",
       {60, 40}},
      {"a row starts with a result of its own",
       R"({"result":{"answer":1},"data":{"id":2},"trace":[],"input_tokens":7})",
       {7}},
      {"a spreadsheet's thousands",
       "Model;Prompt Tokens;Completion Tokens\nm;1.200;30\n",
       {1200, 0, 0, 30}},
  };
  for (const auto& [name, text, want] : cases) {
    EXPECT_EQ(total_of(read({text}).value()), want) << name;
  }
}

TEST(Calls, CountOnce) {
  const std::tuple<const char*, std::string, Tokens> cases[] = {
      {"an agent sums its calls",
       span({1}, usage(30, 3, kAgent)) + span({2, 1}, chat(10, 1)) + span({3, 1}, chat(20, 2)),
       {30, 0, 0, 3}},
      {"a wrapper is marked as a call",
       span({1}, chat(10, 1)) + span({2, 1}, "") + span({3, 2}, chat(10, 1)),
       {10, 0, 0, 1}},
      {"only the wrapper knows the cache",
       span({1}, chat(10, 1, R"("gen_ai.usage.cache_read.input_tokens":4)")) +
           span({2, 1}, chat(10, 1)),
       {6, 4, 0, 1}},
      {"only the wrapper has usage",
       span({1}, chat(10, 1)) + span({2, 1}, chat(0, 0)),
       {10, 0, 0, 1}},
      {"a call's tool makes another call",
       span({1}, chat(10, 1)) + span({2, 1}, kTool) + span({3, 2}, chat(20, 2)),
       {30, 0, 0, 3}},
      {"the span between an agent and its calls is missing",
       span({1}, usage(30, 3, kAgent)) + span({2, 9}, chat(10, 1)) + span({3, 9}, chat(20, 2)) +
           span({4, 9, 5}, chat(40, 4)),
       {70, 0, 0, 7}},
      {"an agent's own usage is not that of cut-off calls",
       span({1}, usage(30, 3, kAgent)) + span({2, 9}, chat(10, 1)),
       {40, 0, 0, 4}},
      {"a spreadsheet's total is no call", "model,input_tokens\nm,5\nm,6\nTotal,11\n", {11}},
      {"a step may be named total", "step,model,input_tokens\ntotal,m,5\n", {5}},
      {"a span is resent", span({}, chat(10, 1)) + span({}, chat(10, 1)), {10, 0, 0, 1}},
      {"siblings share a reply",
       span({1}, chat(10, 1, kReply)) + span({2}, chat(10, 1, kReply)),
       {10, 0, 0, 1}},
      {"a gateway starts its own trace",
       span({}, chat(10, 1, kReply)) + span({.trace = 2}, chat(10, 1, kReply)),
       {10, 0, 0, 1}},
      {"two conventions see one moment",
       span({1}, chat(10, 1)) +
           span({2}, R"("llm.token_count.prompt":10,"llm.token_count.completion":1)"),
       {10, 0, 0, 1}},
      {"equal calls side by side are two",
       span({1}, chat(10, 1)) + span({2}, chat(10, 1)),
       {20, 0, 0, 2}},
      {"a server reuses an id",
       span({1}, chat(10, 1, kReply)) + span({2, 0, 9}, chat(20, 2, kReply)),
       {30, 0, 0, 3}},
      {"equal rows are two calls", "model,input_tokens\nm,5\nm,5\n", {10}},
      {"equal rows with an id are one", "call_id,input_tokens\nm,5\nm,5\n", {5}},
  };
  for (const auto& [name, text, want] : cases) {
    EXPECT_EQ(total_of(read({text}).value()), want) << name;
  }
}

TEST(Calls, AnyForestInAnyOrderGivesItsInnermostCalls) {
  std::mt19937 random(3);
  for (int round = 0; round < 40; ++round) {
    constexpr int kSpans = 25;
    std::vector<Tokens> below(kSpans + 1);
    std::vector<std::string> files;
    for (int id = kSpans; id > 0; --id) {
      if (below[id] == Tokens{}) below[id] = {.fresh_input = 1000 + id, .output = id};
      const bool silent = below[id].fresh_input != 1000 + id && random() % 2 == 0;
      const Where at{id, static_cast<int>(random() % id), id};
      const Tokens& sum = below[id];
      files.insert(files.end(), 1 + random() % 2,
                   span(at, silent ? kTool : chat(sum.fresh_input, sum.output)));
      below[at.parent] += below[id];
    }
    std::ranges::shuffle(files, random);
    const Activity activity = read(files).value();
    EXPECT_EQ(total_of(activity), below[0]) << round;
    EXPECT_EQ(activity.counts.spans - activity.counts.resent, kSpans);
    EXPECT_TRUE(activity.warnings.empty());
  }
}

TEST(Calls, TakeTheNameOfTheirTask) {
  const Activity activity =
      read({span({1}, kAgent + R"(,"gen_ai.agent.name":"support")") +
            span({2, 1}, R"("traceloop.span.kind":"task","traceloop.entity.name":"plan")") +
            span({3, 2}, chat(1, 1)) + span({4, 1, 1}, chat(2, 1)) +
            span({5, 1, 2}, kTool + R"(,"gen_ai.tool.name":"search")")})
          .value();
  std::vector<std::string> names = {activity.names[activity.traces.at(0).workflow]};
  for (const Step& step : activity.steps) {
    names.push_back(activity.names[step.name]);
  }
  EXPECT_THAT(names, ElementsAre("support", "plan", "s4", "search"));
}

TEST(Faults, AreRefusedWithThePlace) {
  const std::pair<std::string, const char*> cases[] = {
      {span({1, 2}, "") + span({2, 1}, ""), "in:1: span 0000000000000001 of trace"},
      {span({1, 1}, ""), "cycle"},
      {span({}, usage(-5, 1)), "gen_ai.usage.input_tokens is -5, a negative count"},
      {span({}, R"("llm.token_count.prompt":"99999999999999999999")"), "absurd"},
      {span({}, R"("llm.token_count.prompt":1.5)"), "not a whole number"},
      {span({.id = 0}, ""), "in:1: a span lacks"},
      {"model,input_tokens\nm,1\nm,-1\n", "in:3: input_tokens is -1"},
      {"model,input_tokens\nm,5k\n", "in:2: column input_tokens"},
      {"trace_id,outcome,verified\n1,a,maybe\n", "in:2: column verified: \"maybe\""},
      {"trace_id,outcome,verified\n1.23E+31,a,1\n", "in:2: a spreadsheet has rounded"},
      {"workload,outcome,verified\njob,a,1\n", "in:2: this result has no trace_id"},
      {R"({"status":"success"})", "in:1: this is no span"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(read({text}).error().message, HasSubstr(message));
  }
}

TEST(Faults, ThatLeaveAnAnswerAreWarnedOf) {
  const std::pair<std::string, const char*> cases[] = {
      {"\n" + span({1, 9}, chat(1, 1)), "in:2: span 0000000000000001"},
      {span({1, 9}, chat(1, 1)), "parent 0000000000000009 is missing"},
      {span({}, R"("gen_ai.request.model":"m")"), "no token counts"},
      {span({}, R"("gen_ai.usage.input_tokens":"many")"), "is not a number"},
      {"model,input_tokens,output_tokens\nm,,5\n", "in:2: this states output tokens and no input"},
      {span({1}, usage(50, 5, kAgent)) + span({2, 1}, chat(10, 1)), "44 tokens more"},
      {"trace_id,outcome,verified\nabc,a,1\n", "in:2: no span was read of trace abc"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(read({text}).value().warnings, Contains(HasSubstr(message)));
  }
}

TEST(Verdicts, TheLatestStands) {
  const std::string pass = R"(label":"pass")";
  const std::string fail = R"(label":"FAIL")";
  const auto judged = [](const std::string& events) {
    return span({}, chat(1, 1, kReply), events);
  };
  const std::string table = "trace_id,outcome,verified,time\n";
  const std::tuple<const char*, std::vector<std::string>, std::optional<bool>> cases[] = {
      {"no error is no verdict", {judged("")}, std::nullopt},
      {"an attribute", {span({}, R"("gputally.verified":true)")}, true},
      {"an evaluation is run again",
       {judged(evaluation("a", pass, 9) + "," + evaluation("a", fail, 5))},
       true},
      {"every evaluation must pass",
       {judged(evaluation("a", pass, 9) + "," + evaluation("b", fail, 5))},
       false},
      {"a score alone says nothing", {judged(evaluation("toxicity", R"(value":1)"))}, std::nullopt},
      {"unless its name does", {judged(evaluation("tests_passed", R"(value":1.0)"))}, true},
      {"an evaluator failed",
       {judged(evaluation("a", fail + R"(,"error.type":"timeout")"))},
       std::nullopt},
      {"a log record names the reply",
       {R"({"resourceLogs":[{"scopeLogs":[{"logRecords":[)" + evaluation("a", pass + "," + kReply) +
            "]}]}]}",
        judged("")},
       true},
      {"a table corrects a span", {table + "1,a,no\n", judged(evaluation("a", pass))}, false},
      {"a later row corrects", {judged(""), table + "1,a,yes\n1,a,0\n1,a,\n"}, false},
      {"unless it is dated earlier",
       {judged(""), table + "1,a,yes,2026-10-02\n1,a,no,2026-10-01\n"},
       true},
  };
  for (const auto& [name, files, want] : cases) {
    EXPECT_EQ(read(files).value().traces.at(0).verified, want) << name;
  }
}

TEST(Verdicts, OfBatchWorkAreCorrectedToo) {
  const Activity activity = read({"workload,time,outcome,verified\nml/a,2026-10-02,x,no\n"
                                  "ml/a,2026-10-01,x,yes\nml/a,2026-10-03,y,\n"})
                                .value();
  ASSERT_EQ(activity.batch_results.size(), 2U);
  EXPECT_EQ(activity.batch_results[0].verified, false);
  EXPECT_EQ(activity.batch_results[1].verified, std::nullopt);
}

TEST(Verdicts, ABatchResultAfterARejectedOneIsARetry) {
  const Activity activity = read({"workload,time,outcome,verified\nml/a,2026-10-01,x,no\n"
                                  "ml/a,2026-10-02,x,no\nml/a,2026-10-02,x,yes\n"})
                                .value();
  ASSERT_EQ(activity.batch_results.size(), 2U);
  EXPECT_EQ(activity.batch_results[0].verified, false);
  EXPECT_EQ(activity.batch_results[1].verified, true);
  EXPECT_EQ(activity.batch_results[0].outcome_number, activity.batch_results[1].outcome_number);
}

TEST(Rows, ReadTimesInEveryForm) {
  for (const char* time : {"2026-09-21T14:13:20.250Z", "2026-09-21 16:13:20.2500000+02:00",
                           "1790000000.25", "1790000000250", "1790000000250000000"}) {
    const Activity activity =
        read({fmt::format("time,latency_ms,input_tokens\n{},500,1\n", time)}).value();
    EXPECT_EQ(activity.steps.at(0).interval,
              (Interval{from_unix_ms(1'790'000'000'250), from_unix_ms(1'790'000'000'750)}))
        << time;
  }
}

}  // namespace
}  // namespace gputally::traces
