#include "account/telemetry/serving.h"

#include <algorithm>
#include <cmath>

#include "account/records/serving.h"
#include "account/telemetry/unit_history.h"
#include "base/core/text.h"

namespace gputally::telemetry {
namespace {

using namespace records::serving;

enum class Form : std::uint8_t { counter, count, fraction, cache_info };

struct ServingMetric {
  std::string_view name;
  std::string_view signal;
  Form form;
};

constexpr ServingMetric kMetrics[] = {
    {"vllm:request_success_total", kRequests, Form::counter},
    {"vllm:prompt_tokens_total", kTokens, Form::counter},
    {"vllm:generation_tokens_total", kTokens, Form::counter},
    {"vllm:num_preemptions_total", kPreemptions, Form::counter},
    {"vllm:num_requests_running", kRunning, Form::count},
    {"vllm:num_requests_waiting", kQueued, Form::count},
    {"vllm:num_requests_swapped", kQueued, Form::count},
    {"vllm:kv_cache_usage_perc", kKvUsage, Form::fraction},
    {"vllm:gpu_cache_usage_perc", kKvUsage, Form::fraction},
    {"vllm:cache_config_info", kKvTokens, Form::cache_info},

    {"sglang:num_requests_total", kRequests, Form::counter},
    {"sglang:prompt_tokens_total", kTokens, Form::counter},
    {"sglang:generation_tokens_total", kTokens, Form::counter},
    {"sglang:num_retracted_reqs", kPreemptions, Form::count},
    {"sglang:num_running_reqs", kRunning, Form::count},
    {"sglang:num_queue_reqs", kQueued, Form::count},
    {"sglang:token_usage", kKvUsage, Form::fraction},

    {"llamacpp:prompt_tokens_total", kTokens, Form::counter},
    {"llamacpp:tokens_predicted_total", kTokens, Form::counter},
    {"llamacpp:requests_processing", kRunning, Form::count},
    {"llamacpp:requests_deferred", kQueued, Form::count},
};

// Series that differ in one of these measure different work and are added up. Those that differ
// only in other labels are the same work scraped twice.
constexpr std::string_view kSplittingLabels[] = {"container",       "dp_rank",      "engine",
                                                 "finished_reason", "is_streaming", "model_name"};

constexpr double kMostPerSecond = 1e9;

// Some scrapers write the colon as an underscore.
const ServingMetric* serving_metric(std::string_view name) {
  const auto same_letter = [](char a, char b) { return a == b || (a == ':' && b == '_'); };
  for (const ServingMetric& metric : kMetrics) {
    if (std::ranges::equal(metric.name, name, same_letter)) return &metric;
  }
  return nullptr;
}

std::string_view engine_of(const ServingMetric& metric) {
  if (metric.name.starts_with("vllm")) return kVllm;
  return metric.name.starts_with("sglang") ? kSglang : kLlamaCpp;
}

// Between each two samples that no gap divides. What came before a reset is lost, so that interval
// is unknown and not idle.
Timeline<double> rates(const prometheus::Samples& samples, const Intervals& stands) {
  Timeline<double> timeline;
  auto unbroken = stands.begin();
  for (std::size_t i = 1; i < samples.times.size(); ++i) {
    const Interval between{samples.times[i - 1], samples.times[i]};
    while (unbroken->end <= between.start) {
      ++unbroken;
    }
    if (!unbroken->contains(between.end)) continue;
    const double seconds = std::chrono::duration<double>(between.length()).count();
    const double rate = (samples.values[i] - samples.values[i - 1]) / seconds;
    append(timeline, between, rate >= 0 && rate <= kMostPerSecond ? rate : kUnknown);
  }
  return timeline;
}

Timeline<double> values_of(const ServingMetric& metric, const prometheus::SeriesName& name,
                           prometheus::Samples& samples) {
  if (metric.form == Form::counter)
    return rates(samples, extent_of(standing(samples, samples.times)));
  const double most = metric.form == Form::fraction ? 1 : kMostPerSecond;
  const double cache_tokens = parse_number(name.label("num_gpu_blocks")).value_or(kUnknown) *
                              parse_number(name.label("block_size")).value_or(0);
  for (double& value : samples.values) {
    if (metric.form == Form::cache_info) value = cache_tokens > 0 ? cache_tokens : kUnknown;
    if (std::isnan(value) || value < 0 || value > most) value = kUnknown;
  }
  return standing(samples, samples.times);
}

double larger(double a, double b) {
  return std::max(a, b);
}

double added(double a, double b) {
  return a == kUnknown || b == kUnknown ? kUnknown : a + b;
}

Result<Timeline<double>> when_starting(const PodSeries& pod, Interval range) {
  const auto when = [&](const SeriesList& series, double starting) -> Result<Timeline<double>> {
    Timeline<double> timeline =
        TRY(newest_of(series, range, [&](const auto& /*name*/, double value) {
          return value == starting ? 1.0 : kUnknown;
        }));
    return known(std::move(timeline));
  };
  return overlaid(TRY(when(pod.pending, 1)), TRY(when(pod.ready, 0)));
}

}  // namespace

bool is_serving_metric(std::string_view name) {
  return serving_metric(name) != nullptr;
}

std::vector<std::string> serving_metric_names() {
  std::vector<std::string> names;
  for (const ServingMetric& metric : kMetrics) {
    names.emplace_back(metric.name);
    std::ranges::replace(names.emplace_back(metric.name), ':', '_');
  }
  return names;
}

PodName serving_pod(const prometheus::SeriesName& series) {
  return {first_label(series, {"exported_namespace", "namespace", "kubernetes_namespace"}),
          first_label(series, {"exported_pod", "pod", "pod_name", "kubernetes_pod_name"})};
}

Result<PodSignals> pod_signals(const PodSeries& pod, Interval range) {
  std::map<std::pair<const ServingMetric*, std::vector<std::string_view>>, Timeline<double>> parts;
  PodSignals signals;
  prometheus::Samples samples;
  for (const prometheus::Series* series : pod.serving) {
    const ServingMetric* metric = serving_metric(series->name().metric);
    std::vector<std::string_view> part_name;
    for (const std::string_view label : kSplittingLabels) {
      part_name.push_back(series->name().label(label));
    }
    TRY(read_samples(*series, range, samples));
    Timeline<double> values = values_of(*metric, series->name(), samples);
    Timeline<double>& engine = signals[engine_of(*metric)];
    engine = overlaid(std::move(engine), timeline_of(extent_of(values), 1.0));
    Timeline<double>& part = parts[{metric, std::move(part_name)}];
    part = merged(std::move(part), std::move(values), larger);
  }
  for (auto& [key, part] : parts) {
    const bool adds_up = key.first->form == Form::counter || key.first->form == Form::count;
    Timeline<double>& signal = signals[key.first->signal];
    signal = merged(std::move(signal), std::move(part), adds_up ? added : larger);
  }
  for (auto& [name, signal] : signals) {
    signal = known(std::move(signal));
  }
  signals[kStarting] = TRY(when_starting(pod, range));
  return signals;
}

}  // namespace gputally::telemetry
