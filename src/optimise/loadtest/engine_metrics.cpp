#include "optimise/loadtest/engine_metrics.h"

#include <algorithm>

#include "base/core/text.h"
#include "io/prometheus/series_text.h"

namespace gputally::loadtest {
namespace {

enum class Kind : std::uint8_t { count, share, counter };

struct Known {
  std::string_view name;
  Kind kind = Kind::count;
  std::string_view metrics;  // Each engine's, old and new.
};

constexpr Known kKnown[] = {
    {"running", Kind::count,
     "vllm:num_requests_running sglang:num_running_reqs llamacpp:requests_processing"},
    {"waiting", Kind::count,
     "vllm:num_requests_waiting sglang:num_queue_reqs llamacpp:requests_deferred"},
    {"kv_cache_use", Kind::share,
     "vllm:kv_cache_usage_perc vllm:gpu_cache_usage_perc sglang:token_usage"},
    {"preemptions", Kind::counter, "vllm:num_preemptions_total"},
    {"input_tokens", Kind::counter,
     "vllm:prompt_tokens_total sglang:prompt_tokens_total llamacpp:prompt_tokens_total"},
    {"output_tokens", Kind::counter,
     "vllm:generation_tokens_total sglang:generation_tokens_total llamacpp:tokens_predicted_total"},
    {"prefix_cache_queries", Kind::counter, "vllm:prefix_cache_queries_total"},
    {"prefix_cache_hits", Kind::counter, "vllm:prefix_cache_hits_total"},
};

constexpr std::string_view kCacheSettings[] = {"block_size", "cache_dtype", "enable_prefix_caching",
                                               "gpu_memory_utilization", "num_gpu_blocks"};

const Known* known_as(std::string_view metric) {
  static const auto by_metric = [] {
    std::map<std::string_view, const Known*> map;
    for (const Known& known : kKnown) {
      for (const std::string_view one : split(known.metrics, " ")) {
        map[one] = &known;
      }
    }
    return map;
  }();
  const auto found = by_metric.find(metric);
  return found == by_metric.end() ? nullptr : found->second;
}

}  // namespace

void EngineMetrics::add(std::string_view scrape) {
  std::map<std::string, double> totals;
  for (std::string_view line : split(scrape, "\r\n")) {
    const std::string_view metric = line.substr(0, line.find_first_of("{ \t"));
    const Known* known = known_as(metric);
    if (known == nullptr && metric != "vllm:cache_config_info") continue;
    const Result<prometheus::SeriesName> series = prometheus::take_series_name(line);
    const std::vector<std::string_view> words = split(line, " \t");
    const auto value = series && !words.empty() ? parse_number(words.front()) : std::nullopt;
    if (!value) continue;
    if (known != nullptr) {
      // One server may run several engines, and the fullest cache is the one that matters.
      double& total = totals[std::string(known->name)];
      total = known->kind == Kind::share ? std::max(total, *value) : total + *value;
      continue;
    }
    for (const std::string_view name : kCacheSettings) {
      if (!series->label(name).empty()) settings_[std::string(name)] = series->label(name);
    }
  }
  for (const auto& [name, total] : totals) {
    Course& course = courses_[name];
    if (course.readings++ == 0) course.first = total;
    course.last = total;
    course.peak = std::max(course.peak, total);
    course.sum += total;
  }
}

ServerRecord EngineMetrics::record() const {
  ServerRecord record{.settings = settings_};
  for (const Known& known : kKnown) {
    const auto found = courses_.find(std::string(known.name));
    if (found == courses_.end()) continue;
    const auto& [name, course] = *found;
    if (known.kind != Kind::counter) {
      // The first and last readings are of an idle server.
      record.metrics[name + "_mean"] =
          course.readings > 2 ? (course.sum - course.first - course.last) / (course.readings - 2)
                              : course.sum / course.readings;
      record.metrics[name + "_peak"] = course.peak;
    } else if (course.readings > 1 && course.last == course.peak) {
      // A counter that fell was reset, and its increase is unknown.
      record.metrics[name] = course.last - course.first;
    }
  }
  return record;
}

}  // namespace gputally::loadtest
