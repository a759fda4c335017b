#include "account/attribution/sample_count.h"

#include <algorithm>
#include <atomic>

#include "base/core/parallel.h"

namespace gputally::attribution {
namespace {

telemetry::SeriesList always_fetched(const telemetry::Cluster& cluster) {
  telemetry::SeriesList counted;
  const auto add = [&](const telemetry::SeriesList& more) {
    counted.insert(counted.end(), more.begin(), more.end());
  };
  for (const telemetry::CardSeries& card : cluster.card_series) {
    if (card.metric->field != telemetry::Field::sign_of_life) counted.push_back(card.series.get());
  }
  for (const auto& [name, node] : cluster.kube.nodes) {
    add(node.info);
    add(node.labels);
  }
  for (const auto& [name, pod] : cluster.kube.pods) {
    // A pod's phases are fetched whenever its requests are.
    if (pod.containers.empty()) continue;
    add(pod.succeeded);
    add(pod.failed);
    for (const auto& [container_name, container] : pod.containers) {
      for (const auto& [resource, requests] : container.requests) {
        add(requests);
      }
    }
  }
  return counted;
}

std::int64_t count_within(const std::vector<Instant>& times, Interval range) {
  return std::ranges::lower_bound(times, range.end) - std::ranges::lower_bound(times, range.start);
}

}  // namespace

Result<void> count_samples(const telemetry::Cluster& cluster, std::span<records::Period> periods) {
  const telemetry::SeriesList series = always_fetched(cluster);
  return try_parallel_for(series.size(), [&](std::size_t i) -> Result<void> {
    thread_local prometheus::Samples samples;
    TRY(telemetry::read_samples(*series[i], cluster.range, samples));
    for (records::Period& period : periods) {
      std::atomic_ref(period.samples) += count_within(samples.times, period.interval);
      std::atomic_ref(period.samples_around) +=
          count_within(samples.times, period.interval.widened(telemetry::kHorizon));
    }
    return {};
  });
}

}  // namespace gputally::attribution
