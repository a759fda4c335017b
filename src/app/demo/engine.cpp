// Plays vLLM in the pods that run it.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/demo/scraper.h"

namespace gputally::demo {
namespace {

constexpr std::string_view kRequests = "vllm:request_success_total";
constexpr std::string_view kPromptTokens = "vllm:prompt_tokens_total";
constexpr std::string_view kGeneratedTokens = "vllm:generation_tokens_total";
constexpr std::string_view kPreemptions = "vllm:num_preemptions_total";
constexpr std::string_view kRunning = "vllm:num_requests_running";
constexpr std::string_view kWaiting = "vllm:num_requests_waiting";
constexpr std::string_view kCacheUsage = "vllm:kv_cache_usage_perc";
constexpr std::string_view kCacheConfig = "vllm:cache_config_info";

// Every request is alike.
constexpr double kPromptLength = 500;
constexpr double kReplyLength = 100;
constexpr double kSecondsToReply = 2;
constexpr double kShareCutShort = 0.04;
constexpr int kTokensPerBlock = 16;

template <class Reading>
Scraper::Values at_each_time(const Reading& reading) {
  return [reading](std::span<const Instant> times, std::span<double> values) {
    std::ranges::transform(times, values.begin(), reading);
  };
}

// `count` turns the requests answered so far into the counter's value.
template <class Count>
Scraper::Values counter(const Pod& pod, Count count) {
  return at_each_time([count, traffic = pod.traffic](Instant time) {
    const auto steps = static_cast<std::size_t>((time - traffic->start) / traffic->step);
    return count(std::floor(traffic->answered.at(steps)));
  });
}

// `reading` turns the requests in flight into the gauge's value.
template <class Reading>
Scraper::Values gauge(const Pod& pod, Reading reading) {
  const double at_capacity = pod.traffic->engine.capacity * kSecondsToReply;
  return at_each_time([reading, at_capacity, use = pod.use()](Instant time) {
    // Rounding at random keeps the mean of a quiet replica above zero.
    const double chance = use.seed.with(-unix_ms(time)).between(0, 1);
    return reading(std::floor(use.busy_at(time) * at_capacity + chance));
  });
}

double cut_short(double answered) {
  return std::floor(answered * kShareCutShort);
}

void report_engine(const Pod& pod, const Hardware& hardware, Scraper& scraper) {
  const Intervals when = {pod.running()};
  const Labels target = {{"namespace", pod.name_space}, {"pod", pod.name}, {"engine", "0"}};
  const Labels labels = joined(target, {{"model_name", pod.workload}});
  const int blocks = pod.traffic->engine.cache_blocks;

  scraper.add(kRequests, joined(labels, {{"finished_reason", "stop"}}), when,
              counter(pod, [](double answered) { return answered - cut_short(answered); }));
  scraper.add(kRequests, joined(labels, {{"finished_reason", "length"}}), when,
              counter(pod, cut_short));
  scraper.add(kPromptTokens, labels, when,
              counter(pod, [](double answered) { return answered * kPromptLength; }));
  scraper.add(kGeneratedTokens, labels, when,
              counter(pod, [](double answered) { return answered * kReplyLength; }));

  scraper.add(kRunning, labels, when, gauge(pod, [](double running) { return running; }));
  scraper.add(kCacheUsage, labels, when, gauge(pod, [blocks](double running) {
                return running * (kPromptLength + kReplyLength) / (blocks * kTokensPerBlock);
              }));
  // No replica is ever offered more than its capacity.
  scraper.add_constant(kWaiting, labels, when, 0);
  scraper.add_constant(kPreemptions, labels, when, 0);

  const double memory_share = pod.load.memory_gib * 1024 / hardware.memory_mib;
  const Labels cache = {{"block_size", std::to_string(kTokensPerBlock)},
                        {"num_gpu_blocks", std::to_string(blocks)},
                        {"gpu_memory_utilization", fmt::format("{:.2f}", memory_share)}};
  scraper.add_constant(kCacheConfig, joined(target, cache), when);
}

}  // namespace

void start_engine(Pod& pod, Engine engine, Instant until, Duration scrape) {
  const Use use = pod.use();
  const double most_in_a_step = engine.capacity * static_cast<double>(scrape / kSecond);
  Traffic traffic{
      .engine = engine, .start = ceil_to(use.time.start, scrape), .step = scrape, .answered = {0}};
  const Instant last = std::min(until, use.time.end);
  for (Instant time = traffic.start + scrape; time <= last; time += scrape) {
    traffic.answered.push_back(traffic.answered.back() + use.busy_at(time) * most_in_a_step);
  }
  pod.traffic = std::make_shared<const Traffic>(std::move(traffic));
}

void report_engines(const Node& node, Scraper& scraper) {
  for (const Pod& pod : node.pods) {
    if (pod.traffic) report_engine(pod, node.hardware, scraper);
  }
}

std::vector<std::string_view> engine_metrics() {
  return {kRequests, kPromptTokens, kGeneratedTokens, kPreemptions,
          kRunning,  kWaiting,      kCacheUsage,      kCacheConfig};
}

}  // namespace gputally::demo
