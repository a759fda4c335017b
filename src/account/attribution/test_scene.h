#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "account/attribution/engine.h"
#include "base/core/text.h"
#include "io/prometheus/files.h"

// Writes down a cluster's samples in a few lines, for tests.
namespace gputally::attribution {

inline constexpr Instant kSceneStart = from_unix_ms(1'791'158'400'000);

constexpr Instant minute(int count) {
  return kSceneStart + count * kMinute;
}

// Scraped from minute `first` to minute `last`, both included.
struct Scrapes {
  int first = 0;
  int last = 60;
  Duration every = 2 * kMinute;
  Duration late{};
};

class Scene {
 public:
  // Labels are written as "a=1 b=2".
  Scene& add(std::string_view metric, std::string_view labels, double value, Scrapes when = {}) {
    prometheus::SeriesName name{.metric = std::string(metric)};
    for (const std::string_view label : split(labels, " ")) {
      const std::size_t equals = label.find('=');
      if (equals + 1 == label.size()) continue;
      name.labels.emplace_back(std::string(label.substr(0, equals)),
                               std::string(label.substr(equals + 1)));
    }
    std::ranges::sort(name.labels);
    prometheus::Samples& own = samples[name];
    for (Instant time = minute(when.first); time <= minute(when.last); time += when.every) {
      own.times.push_back(time + when.late);
      own.values.push_back(value);
    }
    return *this;
  }

  // A DCGM_FI_DEV_ series of card `index` on node n.
  Scene& card(int index, std::string_view field, std::string_view labels, double value,
              Scrapes when = {}) {
    return add(fmt::format("DCGM_FI_DEV_{}", field),
               fmt::format("UUID=GPU-{0} gpu={0} Hostname=n modelName=H100 {1}", index, labels),
               value, when);
  }

  Scene& node(int capacity, std::string_view labels = "", Scrapes when = {}) {
    add("kube_node_info", "node=n", 1, when);
    add("kube_node_status_capacity", "node=n resource=nvidia_com_gpu", capacity, when);
    return add("kube_node_labels", fmt::format("node=n {}", labels), 1, when);
  }

  Scene& request(std::string_view pod, double amount, Scrapes when = {},
                 std::string_view resource = "nvidia_com_gpu") {
    return add("kube_pod_container_resource_requests",
               fmt::format("namespace=t pod={} container=c node=n resource={}", pod, resource),
               amount, when);
  }

  [[nodiscard]] std::vector<records::Period> usage(
      Interval window, records::Detail detail = records::Detail::busy) const {
    std::vector<prometheus::SeriesRef> series;
    series.reserve(samples.size());
    for (const auto& [name, own] : samples) {
      series.push_back(prometheus::make_series(name, own));
    }
    std::vector<records::Period> periods;
    const auto keep = [&](const records::Period& period) {
      periods.push_back(period);
      return Result<void>();
    };
    const Result<void> done =
        attribute_window(*prometheus::memory_source(series), {.window = window, .detail = detail},
                         {.every_card_metric = true}, keep);
    if (!done) ADD_FAILURE() << done.error().message;
    return periods;
  }

  std::map<prometheus::SeriesName, prometheus::Samples> samples;
};

// A pod's name, after "~" where it is estimated and "!" where it trespasses; or the kind of a
// platform's line.
inline std::string party_of(const records::Line& line) {
  if (!line.pod) return std::string(name_of(line.kind));
  if (line.kind == records::Kind::trespass) return "!" + line.pod->name;
  return (line.estimated ? "~" : "") + line.pod->name;
}

}  // namespace gputally::attribution
