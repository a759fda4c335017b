#include "optimise/loadtest/import_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/text.h"

namespace gputally::loadtest {
namespace {

constexpr double kMillisecond = 1e-3;

Result<double> required(const Document& document, std::string_view path) {
  const std::optional<double> number = find(document, path).number();
  if (number && *number >= 0 && *number < 1e15) return *number;
  return bad_input(fmt::format("{} is missing, or is not a number from 0 up", path),
                   "Import the file as its tool saved it.");
}

Result<std::int64_t> required_count(const Document& document, std::string_view path) {
  return static_cast<std::int64_t>(TRY(required(document, path)));
}

Result<std::int64_t> count_or(const Document& document, std::string_view path,
                              std::int64_t absent) {
  return find(document, path).exists() ? required_count(document, path) : absent;
}

std::optional<double> positive(const Document& value) {
  return value.number() > 0 ? value.number() : std::nullopt;
}

// `name` is such as "mean", "median", "p99.9", or guidellm's "p999" and "p001".
void add_statistic(Summary& summary, std::string_view name, const Document& value, double unit) {
  if (value.number().value_or(-1) < 0) return;
  const double seconds = *value.number() * unit;
  if (name == "mean") summary.mean = seconds;
  std::optional<double> percentile;
  if (name.starts_with('p')) percentile = parse_number(name.substr(1));
  if (name == "median") percentile = 50;
  if (name == "max") percentile = 100;
  if (name == "p999") percentile = 99.9;
  if (name == "p001") percentile = 0.1;
  if (percentile) summary.percentiles[*percentile] = seconds;
}

Summary summary_of(const Document& statistics, double unit) {
  Summary summary;
  if (statistics["count"].number() == 0) return summary;
  for (const Document& part : {statistics, statistics["percentiles"]}) {
    for (const auto& [name, value] : part.members()) {
      add_statistic(summary, name, value, unit);
    }
  }
  return summary;
}

// Whether the requests took longer than their rate explains, with `tail` for the last reply.
bool too_slow(const Stage& stage, double tail) {
  if (!stage.offered_rate || stage.achieved_rate == 0 || stage.completed == 0) return false;
  const auto requests = static_cast<double>(stage.requests());
  const double luck = std::max(0.05, 2 / std::sqrt(requests));
  const double taken = static_cast<double>(stage.completed) / stage.achieved_rate;
  return taken - tail > requests / *stage.offered_rate * (1 + luck);
}

// What a reply takes once it has begun, which leaves out any queue.
double decoding_time(const Stage& stage) {
  return stage.timings[Metric::tpot].mean.value_or(0) * stage.output_tokens.value_or(0);
}

Result<Run> read_inference_perf(const Document& document) {
  const Document latency = find(document, "successes.latency");
  Stage stage;
  stage.offered_rate = positive(find(document, "load_summary.requested_rate"));
  stage.achieved_rate = TRY(required(document, "load_summary.achieved_rate"));
  stage.duration = positive(find(document, "load_summary.send_duration"));
  stage.completed = TRY(required_count(document, "successes.count"));
  stage.failed = TRY(count_or(document, "failures.count", 0));
  const std::int64_t sent = TRY(count_or(document, "load_summary.count", 0));
  stage.unfinished = std::max<std::int64_t>(0, sent - stage.requests());
  stage.timings[Metric::ttft] = summary_of(latency["time_to_first_token"], 1);
  stage.timings[Metric::itl] = summary_of(latency["inter_token_latency"], 1);
  stage.timings[Metric::tpot] = summary_of(latency["time_per_output_token"], 1);
  stage.timings[Metric::latency] = summary_of(latency["request_latency"], 1);
  stage.input_tokens = find(document, "successes.prompt_len.mean").number();
  stage.output_tokens = find(document, "successes.output_len.mean").number();
  stage.lag = summary_of(find(document, "load_summary.schedule_delay"), 1);
  stage.fell_behind = stage.lag.at(99) ? stage.lag.at(99) > kMostLag : too_slow(stage, 0);
  return Run{.tool = "inference-perf", .stages = {std::move(stage)}};
}

Result<Stage> read_guidellm_stage(const Document& benchmark) {
  const Document metrics = benchmark["metrics"];
  const auto successful = [&](std::string_view name) { return metrics[name]["successful"]; };
  // Before 0.4, these two were elsewhere.
  const Document& counted = metrics["request_totals"].exists() ? metrics : benchmark;
  const Document strategy = benchmark[benchmark["config"].exists() ? "config" : "args"]["strategy"];

  Stage stage;
  stage.offered_rate = positive(strategy["rate"]);
  stage.achieved_rate = TRY(required(benchmark, "metrics.requests_per_second.successful.mean"));
  stage.duration = positive(benchmark["duration"]);
  stage.completed = TRY(required_count(counted, "request_totals.successful"));
  stage.failed = TRY(count_or(counted, "request_totals.errored", 0));
  stage.unfinished = TRY(count_or(counted, "request_totals.incomplete", 0));
  stage.timings[Metric::ttft] = summary_of(successful("time_to_first_token_ms"), kMillisecond);
  stage.timings[Metric::ttfc] =
      summary_of(successful("time_to_first_output_token_ms"), kMillisecond);
  stage.timings[Metric::latency] = summary_of(successful("request_latency"), 1);
  // Its ITL is our TPOT, and the nearest that it has to gaps. Its own TPOT includes the first
  // token.
  stage.timings[Metric::tpot] = summary_of(successful("inter_token_latency_ms"), kMillisecond);
  stage.timings[Metric::itl] = stage.timings[Metric::tpot];
  stage.input_tokens = positive(successful("prompt_token_count")["mean"]);
  stage.output_tokens = positive(successful("output_token_count")["mean"]);

  const double reply_time = stage.timings[Metric::latency].mean.value_or(0);
  const double in_flight = std::min(stage.achieved_rate * reply_time, 1e15);
  stage.cut_off =
      std::min(stage.unfinished, static_cast<std::int64_t>(in_flight + 3 * std::sqrt(in_flight)));
  if (stage.offered_rate) stage.lag = summary_of(successful("request_dispatch_delay"), 1);
  stage.fell_behind = stage.lag.at(99) > kMostLag || too_slow(stage, reply_time);
  return stage;
}

Result<Run> read_guidellm(const Document& document) {
  Run run{.tool = "guidellm"};
  for (const Document& benchmark : document["benchmarks"].items()) {
    Result<Stage> stage = read_guidellm_stage(benchmark);
    const std::string place = fmt::format("benchmark {}", run.stages.size() + 1);
    if (!stage) return std::unexpected(stage.error().at(place));
    run.stages.push_back(*std::move(stage));
    for (const char* path : {"config.backend.model", "worker.backend_model"}) {
      if (run.model.empty()) run.model = find(benchmark, path).text();
    }
  }
  return run;
}

// How long each request waited for room in the client, where vLLM is new enough to say. Without a
// rate all are due at once, and their waits mean nothing.
std::vector<double> vllm_waits(const Document& document, const Stage& stage) {
  std::vector<double> waits;
  if (!stage.offered_rate) return waits;
  for (const Document& wait : document["queue_times"].items()) {
    waits.push_back(positive(wait).value_or(0));
  }
  return waits;
}

// --save-detailed lists every request. A reply without a token is there as a success with no wait.
void read_vllm_details(const Document& document, const Objectives& objectives, Stage& stage) {
  const std::vector<Document> first_tokens = document["ttfts"].items();
  std::vector<Document> gap_lists = document["itls"].items();
  std::vector<Document> lengths = document["output_lens"].items();
  std::vector<Document> errors = document["errors"].items();
  if (first_tokens.empty() || gap_lists.size() != first_tokens.size()) return;
  std::vector<double> waits = vllm_waits(document, stage);
  waits.resize(first_tokens.size());
  lengths.resize(first_tokens.size());
  errors.resize(first_tokens.size());

  ByTiming<std::vector<double>> samples;
  for (std::size_t index = 0; index < first_tokens.size(); ++index) {
    const std::optional<double> first_token = positive(first_tokens[index]);
    if (!first_token || !errors[index].text().empty() || lengths[index].number() == 0) continue;
    double decoding = 0;
    for (const Document& gap : gap_lists[index].items()) {
      decoding += samples[Metric::itl].emplace_back(gap.number().value_or(0));
    }
    samples[Metric::ttft].push_back(waits[index] + *first_token);
    samples[Metric::latency].push_back(waits[index] + *first_token + decoding);
    const double tokens = lengths[index].number().value_or(0);
    if (tokens > 1) samples[Metric::tpot].push_back(decoding / (tokens - 1));
  }
  for (const Metric metric : kTimings) {
    stage.timings[metric] = summarise(samples[metric], objectives);
  }
  const std::int64_t answered = std::ssize(samples[Metric::ttft]);
  const std::int64_t empty = stage.completed - answered;
  if (empty <= 0 || std::ssize(first_tokens) < stage.completed) return;
  stage.achieved_rate *= static_cast<double>(answered) / static_cast<double>(stage.completed);
  stage.causes["the reply has no tokens"] = empty;
  stage.failed += empty;
  stage.completed = answered;
}

void read_vllm_summaries(const Document& document, Stage& stage) {
  constexpr std::pair<std::string_view, Metric> kSuffixes[] = {{"_ttft_ms", Metric::ttft},
                                                               {"_itl_ms", Metric::itl},
                                                               {"_tpot_ms", Metric::tpot},
                                                               {"_e2el_ms", Metric::latency}};
  for (const auto& [name, value] : document.members()) {
    for (const auto& [suffix, metric] : kSuffixes) {
      if (!name.ends_with(suffix)) continue;
      const std::string statistic = name.substr(0, name.size() - suffix.size());
      add_statistic(stage.timings[metric], statistic, value, kMillisecond);
    }
  }
  // No first token comes in no time: such a figure counts replies that had none.
  if (stage.timings[Metric::ttft].at(50) == 0) stage.timings = {};
}

Result<Run> read_vllm(const Document& document, const Objectives& objectives) {
  Stage stage;
  stage.offered_rate = positive(document["request_rate"]);
  stage.achieved_rate = TRY(required(document, "request_throughput"));
  stage.duration = positive(document["duration"]);
  stage.completed = TRY(required_count(document, "completed"));
  const std::int64_t asked = TRY(count_or(document, "num_prompts", 0));
  stage.failed = std::max(TRY(count_or(document, "failed", 0)), asked - stage.completed);
  const auto per_request = [&](const Document& total) -> std::optional<double> {
    if (!positive(total) || stage.completed == 0) return std::nullopt;
    return *total.number() / static_cast<double>(stage.completed);
  };
  stage.input_tokens = per_request(document["total_input_tokens"]);
  stage.output_tokens = per_request(document["total_output_tokens"]);
  if (stage.completed > 0) read_vllm_summaries(document, stage);
  read_vllm_details(document, objectives, stage);

  // Its rate includes the wait for the last and longest replies. Under a cap on requests in flight
  // less is excused, because then a queue forms in the client, where no timing shows it.
  const double replies = positive(document["max_concurrency"]) ? 1 : 4;
  stage.lag = summarise(vllm_waits(document, stage));
  stage.fell_behind =
      stage.lag.at(99) > kMostLag || too_slow(stage, replies * decoding_time(stage));
  return Run{.tool = "vllm bench serve",
             .model = document["model_id"].text(),
             .stages = {std::move(stage)}};
}

}  // namespace

Result<std::optional<Run>> read_results(const Document& document, const Objectives& objectives) {
  if (document["benchmarks"].is_list()) return TRY(read_guidellm(document));
  if (document["request_throughput"].exists() && document["completed"].exists()) {
    return TRY(read_vllm(document, objectives));
  }
  // Its files for the whole run, and those from Prometheus, have no rate.
  if (find(document, "load_summary.achieved_rate").exists() ||
      find(document, "load_summary.requested_rate").exists()) {
    return TRY(read_inference_perf(document));
  }
  return std::nullopt;
}

}  // namespace gputally::loadtest
