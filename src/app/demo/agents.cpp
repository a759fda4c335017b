// Two days of two workflows. One is tried on a large and a small model, and the small one loses
// though its attempts cost less. The other runs on a self-hosted model that idles at night.

#include <fmt/format.h>

#include <utility>

#include "app/demo/cluster.h"
#include "app/demo/fleet.h"
#include "base/core/calendar.h"

namespace gputally::demo {
namespace {

constexpr int kDays = 2;
constexpr int kRefunds = 600;
constexpr int kDocuments = 1200;
constexpr int kMostTries = 3;

constexpr const char* kConfig = R"(# Prices for the simulated agents. Models and prices are made up.
prices:
  L4: 0.80

teams:
  support: support
  search: [search, inference]

# For a million tokens.
token_prices:
  large-model: {input: 3.00, cache_read: 0.30, output: 15.00}
  small-model: {input: 0.80, cache_read: 0.08, output: 4.00}
  own-model-8b: {served_by: inference/tagger}
)";

struct Model {
  const char* name;
  double success;  // Of one attempt.
  int lookups;     // The weaker model needs more rounds.
};

constexpr Model kLarge{"large-model", 0.90, 2};
constexpr Model kSmall{"small-model", 0.22, 4};

Interval days() {
  return {window().start, window().start + (kDays * kDay)};
}

std::string text_attribute(std::string_view key, std::string_view value) {
  return fmt::format(R"({{"key":"{}","value":{{"stringValue":"{}"}}}})", key, value);
}

std::string count_attribute(std::string_view key, std::int64_t value) {
  return fmt::format(R"({{"key":"{}","value":{{"intValue":"{}"}}}})", key, value);
}

// One trace as a line of OTLP JSON: a root, and its steps one after another.
class TraceText {
 public:
  TraceText(Seed seed, Instant start) : seed_(seed), id_(seed.uuid()), start_(start), now_(start) {
    std::erase(id_, '-');
  }

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Instant now() const { return now_; }

  // A number near `usual`, and another at each call.
  std::int64_t about(double usual) {
    return static_cast<std::int64_t>(seed_.with(draws_++).between(0.7 * usual, 1.3 * usual));
  }

  void call(std::string_view step, std::string_view model, std::int64_t input, std::int64_t cached,
            std::int64_t output) {
    add_step(fmt::format("chat {}", model), kSecond + (output * Duration{20}),
             {text_attribute("gen_ai.operation.name", "chat"),
              text_attribute("gputally.step", step), text_attribute("gen_ai.request.model", model),
              count_attribute("gen_ai.usage.input_tokens", input),
              count_attribute("gen_ai.usage.cache_read.input_tokens", cached),
              count_attribute("gen_ai.usage.output_tokens", output)});
  }

  void tool(std::string_view name) {
    add_step(fmt::format("execute_tool {}", name), Duration{about(800)},
             {text_attribute("gen_ai.operation.name", "execute_tool"),
              text_attribute("gen_ai.tool.name", name)});
  }

  std::string finish(std::string_view workflow, std::string_view name_space) {
    add_span(1, "", workflow, {start_, now_},
             {text_attribute("gen_ai.operation.name", "invoke_workflow"),
              text_attribute("gen_ai.workflow.name", workflow)});
    return fmt::format(
        R"({{"resourceSpans":[{{"resource":{{"attributes":[{},{},{},{}]}},"scopeSpans":[{{"spans":[{}]}}]}}]}})"
        "\n",
        text_attribute("service.name", "agent"), text_attribute("k8s.namespace.name", name_space),
        text_attribute("k8s.deployment.name", "agent"),
        text_attribute("gputally.simulated", "true"), fmt::join(spans_, ","));
  }

 private:
  void add_step(std::string_view name, Duration length,
                const std::vector<std::string>& attributes) {
    add_span(spans_.size() + 2, "0000000000000001", name, {now_, now_ + length}, attributes);
    now_ += length;
  }

  void add_span(std::size_t number, std::string_view parent, std::string_view name, Interval time,
                const std::vector<std::string>& attributes) {
    spans_.push_back(fmt::format(
        R"({{"traceId":"{}","spanId":"{:016x}","parentSpanId":"{}","name":"{}",)"
        R"("startTimeUnixNano":"{}000000","endTimeUnixNano":"{}000000","attributes":[{}]}})",
        id_, number, parent, name, unix_ms(time.start), unix_ms(time.end),
        fmt::join(attributes, ",")));
  }

  Seed seed_;
  std::string id_;
  Instant start_;
  Instant now_;
  std::int64_t draws_ = 0;
  std::vector<std::string> spans_;
};

struct Log {
  std::string traces;
  std::string verdicts = "trace_id,outcome,verified\n";
};

Instant time_between(Seed seed, int first_hour, int last_hour) {
  const double hours = seed.with(0).between(first_hour, last_hour);
  const auto day = static_cast<std::int64_t>(seed.with(1).below(kDays));
  return days().start + (day * kDay) + Duration{static_cast<std::int64_t>(hours * 3'600'000)};
}

// Each call sends the whole conversation again, and what it sent before comes from the cache.
void converse(TraceText& trace, const Model& model) {
  std::int64_t context = 0;
  const auto call = [&](std::string_view step, double added, double output) {
    const std::int64_t cached = std::exchange(context, context + trace.about(added));
    trace.call(step, model.name, context, cached, trace.about(output));
  };
  call("plan", 6000, 500);
  for (int round = 0; round < model.lookups; ++round) {
    trace.tool("find-order");
    call("read-order", 7000, 300);
  }
  call("decide", 3000, 900);
  call("write-reply", 1000, 600);
}

void add_refund(int number, Log& log) {
  const Seed seed = Seed("refund").with(number);
  const Model& model = number % 2 == 0 ? kLarge : kSmall;
  Instant time = time_between(seed, 0, 23);
  bool verified = false;
  for (int attempt = 0; attempt < kMostTries && !verified; ++attempt) {
    TraceText trace(seed.with(10 + attempt), time);
    converse(trace, model);
    verified = seed.with(20 + attempt).chance(model.success);
    log.traces += trace.finish("refund-request", "support");
    log.verdicts += fmt::format("{},refund-{},{}\n", trace.id(), number, verified);
    time = trace.now() + kMinute;
  }
}

void add_document(int number, Log& log) {
  const Seed seed = Seed("document").with(number);
  TraceText trace(seed.with(10), time_between(seed, 8, 18));
  const std::int64_t length = trace.about(9000);
  trace.call("summarise", "own-model-8b", length, 0, trace.about(400));
  trace.call("tag", "own-model-8b", length + trace.about(500), length, trace.about(60));
  log.traces += trace.finish("tag-document", "search");
  log.verdicts +=
      fmt::format("{},document-{},{}\n", trace.id(), number, seed.with(20).chance(0.95));
}

// As OpenCost's allocation API answers.
std::string allocations() {
  struct Line {
    const char* name_space;
    const char* controller;
    double cpu, memory, gpu;
  };
  constexpr Line kLines[] = {{"support", "agent", 1.52, 0.41, 0},
                             {"search", "agent", 0.76, 0.20, 0},
                             {"inference", "tagger", 3.03, 1.63, 45.6},
                             {"kube-system", "coredns", 0.30, 0.03, 0}};
  std::vector<std::string> entries;
  for (const Line& line : kLines) {
    entries.push_back(fmt::format(
        R"("{0}/{1}":{{"name":"{0}/{1}","properties":{{"namespace":"{0}","controller":"{1}"}},)"
        R"("start":"{2}","end":"{3}","cpuCost":{4},"ramCost":{5},"gpuCost":{6}}})",
        line.name_space, line.controller, rfc3339(days().start), rfc3339(days().end), line.cpu,
        line.memory, line.gpu));
  }
  return fmt::format("{{\"code\":200,\"data\":[{{\n{}\n}}]}}\n", fmt::join(entries, ",\n"));
}

std::unique_ptr<prometheus::Source> observe_server() {
  const Interval life = days().widened(kDay);
  Pod pod{.name_space = "inference",
          .controller = Controller::deployment,
          .workload = "tagger",
          .listed = life,
          .held = life,
          .devices = {0},
          .load = {Work::interactive, 0.6, 20, Seed("tagger")}};
  name_pod(pod, 0);
  Node node{.name = "l4-1", .hardware = kL4, .cards = 1, .pods = {pod}};
  return observe({.window = days(),
                  .scrape = 5 * kMinute,
                  .namespaces = {{"inference", ""}},
                  .node_count = 1,
                  .node = [node = std::move(node)](int, Interval) { return node; }});
}

}  // namespace

Scenario agents() {
  Log log;
  for (int number = 0; number < kRefunds; ++number) {
    add_refund(number, log);
  }
  for (int number = 0; number < kDocuments; ++number) {
    add_document(number, log);
  }
  return {"agents",
          days(),
          kConfig,
          observe_server,
          {{"traces.jsonl", std::move(log.traces)},
           {"outcomes.csv", std::move(log.verdicts)},
           {"opencost.json", allocations()}}};
}

}  // namespace gputally::demo
