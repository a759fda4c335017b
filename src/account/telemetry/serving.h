#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "account/telemetry/kube_series.h"

// What vLLM, SGLang and llama.cpp report of their own work.
namespace gputally::telemetry {

bool is_serving_metric(std::string_view name);
std::vector<std::string> serving_metric_names();
// Empty where the scrape did not record it.
PodName serving_pod(const prometheus::SeriesName& series);

// Known values only, by the names in records/serving.h.
using PodSignals = std::map<std::string_view, Timeline<double>>;

Result<PodSignals> pod_signals(const PodSeries& pod, Interval range);

}  // namespace gputally::telemetry
